use super::*;

fn signatures(text: &str) -> Vec<String> {
    let abi = Abi::parse(text.as_bytes());
    abi.entries.iter().map(|e| format!("{} {}", e.kind.keyword(), e.signature())).collect()
}

fn problem(text: &str) -> Problem {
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
fn the_compact_form_keeps_any_name() {
    for name in ["plain", "indexed", "memory", "two words", "a\",\"b", "é", "/*"] {
        let param = serde_json::json!({ "name": name, "type": "bool" });
        let json = serde_json::json!({ "type": "event", "name": name, "inputs": [param] });
        let abi = Abi::parse(json.to_string().as_bytes());
        let compact = format!("[{}]", abi.entries[0].to_compact_json());
        assert_eq!(Abi::parse(compact.as_bytes()).entries, abi.entries);
    }
}
