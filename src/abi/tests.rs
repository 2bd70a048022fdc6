use super::*;

fn signatures(text: &str) -> Vec<String> {
    let abi = Abi::parse(text.as_bytes());
    abi.entries.iter().map(|e| format!("{} {}", e.kind.keyword(), e.signature())).collect()
}

fn problem(text: &str) -> AbiProblem {
    Abi::parse_usable(text).unwrap_err()
}

#[test]
fn aliases_are_hashed_by_their_full_names() {
    assert_eq!(
        signatures("function f(uint,int[2],byte,fixed,ufixed)"),
        ["function f(uint256,int256[2],bytes1,fixed128x18,ufixed128x18)"]
    );
}

#[test]
fn impossible_types_are_refused() {
    for ty in ["uint7", "uint264", "int0", "bytes0", "bytes33", "fixed8x81", "tuple", "bool[-1]"] {
        assert!(!problem(&format!("function f({ty})")).over_limit, "{ty}");
    }
}

#[test]
fn a_bad_line_spoils_only_itself() {
    for bad in ["event A(uint x", "event A(", "event A(Foo x)", "interface I {", "event A(uint))"] {
        let text = format!("event Before()\r\n{bad}\revent After(bool)");
        assert_eq!(signatures(&text), ["event Before()", "event After(bool)"], "{bad}");
        assert_eq!(Abi::parse(text.as_bytes()).problems.len(), 1, "{bad}");
    }
}

#[test]
fn source_code_layout_is_read() {
    let text = "\u{feff}/// Pays.\nfunction pay(\n address to, // who\n uint /* wei */ n\n)\n \
                external onlyOwner\n payable\n returns (bool ok); error No();";
    let abi = Abi::parse(text.as_bytes());
    assert_eq!(signatures(text), ["function pay(address,uint256)", "error No()"]);
    assert_eq!(abi.entries[0].outputs[0].name, "ok");
    assert_eq!(abi.entries[0].mutability(), "payable");
}

#[test]
fn a_comment_may_stand_above_json() {
    assert_eq!(signatures("// Pool\r\n// v2\n[{\"name\": \"ok\"}]"), ["function ok()"]);
}

#[test]
fn a_bad_json_entry_spoils_only_itself() {
    let text = r#"[7, null, {"name": "a", "inputs": 3}, {"type": "event"}, "x(", {"name": "ok"}]"#;
    assert_eq!(signatures(text), ["function ok()"]);
    assert_eq!(Abi::parse(text.as_bytes()).problems.len(), 5);
}

#[test]
fn a_problem_names_the_entry_and_the_cause() {
    let text = r#"[{"name": "pick", "inputs": [{"type": "Side"}]}]"#;
    assert_eq!(problem(text).cause, "entry 1, `pick`: unknown type `Side`");
}

#[test]
fn runaway_nesting_is_a_limit() {
    let n = 100_000;
    let tuples = r#"{"type":"tuple","components":["#.repeat(n) + &"]}".repeat(n);
    for text in [
        format!("f(uint{})", "[]".repeat(n)),
        format!("f({}uint{})", "(".repeat(n), ")".repeat(n)),
        format!(r#"[{{"name":"f","inputs":[{tuples}]}}]"#),
        "[".repeat(n) + &"]".repeat(n),
        r#"{"abi":"#.repeat(n) + "[]" + &"}".repeat(n),
    ] {
        assert!(problem(&text).over_limit, "{}", &text[..40]);
    }
}

#[test]
fn the_compact_form_keeps_any_parameter_name() {
    for name in ["plain", "indexed", "memory", "two words", "a\",\"b", "é", "/*"] {
        let param = serde_json::json!({ "name": name, "type": "bool" });
        let json = serde_json::json!({ "type": "event", "name": "E", "inputs": [param] });
        let abi = Abi::parse(json.to_string().as_bytes());
        let compact = format!("[{}]", abi.entries[0].to_compact_json());
        assert_eq!(Abi::parse(compact.as_bytes()).entries, abi.entries);
    }
}

#[test]
fn a_name_must_be_an_identifier() {
    for name in ["=1+1", "1st", "a b", "é", "a.b"] {
        let text = serde_json::json!([{ "type": "event", "name": name }, { "name": "$_ok1" }]);
        let abi = Abi::parse(text.to_string().as_bytes());
        assert_eq!(signatures(&text.to_string()), ["function $_ok1()"]);
        assert!(abi.problems[0].cause.ends_with("no Solidity identifier"), "{name}");
    }
    assert!(problem("event 1st()").cause.ends_with("no Solidity identifier"));
}

#[test]
fn a_mutability_is_one_of_the_four() {
    let text =
        r#"[{"name": "a", "stateMutability": "=1+1"}, {"name": "b", "stateMutability": "View"}]"#;
    let abi = Abi::parse(text.as_bytes());
    assert!(abi.entries.iter().map(Entry::mutability).eq(["nonpayable", "view"]));
}

#[test]
fn a_built_in_abi_may_be_named() {
    for (name, same_as) in [(" ERC-20\n", "erc20"), ("\"Known\"", "known")] {
        assert_eq!(signatures(name), signatures(standards::named(same_as).unwrap()));
    }
    let mixed = signatures(r#"["error First()", "weth", "WETH", {"name": "last"}]"#);
    assert_eq!(mixed[1..mixed.len() - 1], signatures("weth"));
}

#[test]
fn an_abi_past_a_limit_has_no_entries() {
    let structs = (0..30).map(|n| format!("struct S{n} {{ S{m} a; S{m} b; }}", m = n + 1));
    for text in [
        "a();".repeat(50_001),
        format!("[{}{{}}]", r#"{"name":"a"},"#.repeat(50_000)),
        format!("a(); b(bool{})", ",bool".repeat(250_000)),
        format!("a(); b(bool{})", ",bool[][][][]".repeat(50_000)),
        format!(r#"[{{"name":"a","inputs":[{}]}}]"#, vec![r#"{"type":"bool"}"#; 250_001].join(",")),
        structs.collect::<String>() + "struct S30 { bool a; } a(); b(S0)",
    ] {
        assert!(problem(&text).over_limit, "{}", &text[..40]);
    }
    assert_eq!(signatures(&"event A(bool);".repeat(50_000)), ["event A(bool)"]);
}

#[test]
fn types_may_be_declared_among_signatures() {
    let text = r#"["event Paid(Leg[] legs, Side side)", "struct Leg { address to; Price price; }",
        "enum Side { Buy, Sell }", "type Price is uint128", "struct Loop { Loop[] next; }", "f(Loop)"]"#;
    let abi = Abi::parse(text.as_bytes());
    assert_eq!(signatures(text), ["event Paid((address,uint128)[],uint8)"]);
    assert!(abi.entries[0].to_compact_json().contains("(address to,uint128 price)[] legs"));
    assert!(matches!(&abi.problems[..], [one] if one.cause.ends_with("`Loop` contains itself")));
}

#[test]
fn modifiers_and_bodies_are_no_entries() {
    for middle in ["onlyOwner", "onlyRole(ADMIN)", "whenOpen()", "override(A, B)", "a\n b(c)"] {
        for end in [";", " {\n _pay();\n log(\"}\");\n}"] {
            let text = format!("function f()\n external\n {middle}\n returns (bool ok){end}");
            let abi = Abi::parse(text.as_bytes());
            assert_eq!(signatures(&text), ["function f()"], "{text}");
            assert_eq!((abi.entries[0].outputs.len(), abi.problems.len()), (1, 0), "{text}");
        }
    }
    for bad in [
        "function f(Leg leg)\n external\n returns (bool);",
        "returns (bool);",
        "modifier();",
        "modifier m() {\n _check();\n}",
        "function f(Leg leg) public {\n _pay();\n}",
    ] {
        let text = format!("event A();\n{bad} event B()");
        let abi = Abi::parse(text.as_bytes());
        assert_eq!(signatures(&text), ["event A()", "event B()"], "{bad}");
        assert_eq!(abi.problems.len(), 1, "{bad}");
    }
}

#[test]
fn a_bare_signature_may_follow_a_function() {
    let text = "function a() external\n  b(uint) returns (bool)\nfunction c() external\n  d() view";
    let abi = Abi::parse(text.as_bytes());
    let functions = abi.of_kind(Kind::Function).map(|entry| (&*entry.name, entry.outputs.len()));
    assert!(functions.eq([("a", 0), ("b", 1), ("c", 0), ("d", 0)]));
}

#[test]
fn other_json_is_no_abi() {
    for text in [
        r#"{"name": "app", "version": "1.0.0"}"#,
        r#"[{"name": "USDC", "decimals": 6}]"#,
        r#"{"name": "vault", "instructions": [{"name": "initialize", "args": []}]}"#,
        r#"{"message": "Not found"}"#,
    ] {
        assert!(problem(text).cause.contains("no ABI"), "{text}");
    }
}

#[test]
fn trons_token_type_keeps_its_name() {
    let text =
        r#"{"entrys": [{"type": "Event", "name": "A", "inputs": [{"type": "trcToken[]"}]}]}"#;
    assert_eq!(signatures(text), ["event A(trcToken[])"]);
    let rewritten = to_json_array("event A((trcToken id, uint n) t)").unwrap();
    assert_eq!(signatures(&rewritten), ["event A((trcToken,uint256))"]);
}

#[test]
fn a_guess_is_every_kind_with_the_likeliest_topics_first() {
    let abi = Abi::parse(br#"{"evm_decode_guess": "Transfer(address,address,uint256)"}"#);
    let flags = |entry: &Entry| -> String {
        entry.inputs.iter().map(|param| if param.indexed { 'i' } else { '-' }).collect()
    };
    let events: Vec<_> = abi.of_kind(Kind::Event).map(flags).collect();
    assert_eq!(events, ["---", "i--", "-i-", "--i", "ii-", "i-i", "-ii", "iii"]);
    assert_eq!([Kind::Function, Kind::Error].map(|kind| abi.of_kind(kind).count()), [1, 1]);
    let wide = format!(r#"[{{"evm_decode_guess": "E(bool{})"}}]"#, ",bool".repeat(99));
    assert_eq!(Abi::parse(wide.as_bytes()).of_kind(Kind::Event).count(), 25);
}

#[test]
fn nothing_inside_an_entry_passes_for_an_abi() {
    let callback = r#"[{"name": "f", "inputs": [{"name": "done", "type": "function"}]}]"#;
    assert_eq!(signatures(callback), ["function f(function)"]);
    let guess = serde_json::json!([{ "evm_decode_guess": callback }]);
    assert!(signatures(&guess.to_string()).is_empty());
}
