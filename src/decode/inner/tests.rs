use alloy_primitives::{Bytes, hex};
use alloy_sol_types::{SolCall, sol};

use super::*;

sol! {
    function multicall(bytes[] calls);
    function multiSend(bytes packed);
    function execTransactionFromModule(address to, uint256 value, bytes data, uint8 operation);
}

const OUTER: Address = Address::repeat_byte(1);
const LIBRARY: Address = Address::repeat_byte(2);

fn calls<'a>(to: &[u8], calldata: &'a [u8]) -> Vec<Call<'a>> {
    let Calls { listed, limit } = super::calls(to, calldata);
    assert_eq!(limit, None);
    listed
}

fn is_too_large(calldata: &[u8]) -> bool {
    let Calls { listed, limit } = super::calls(b"", calldata);
    listed.is_empty() && limit == Some(Limit::Size)
}

fn multicall(calls: &[&[u8]]) -> Vec<u8> {
    let calls = calls.iter().map(|call| Bytes::copy_from_slice(call)).collect();
    multicallCall { calls }.abi_encode()
}

fn safe_call(operation: u8, data: Vec<u8>) -> Vec<u8> {
    let (to, value, data) = (LIBRARY, U256::from(7), data.into());
    execTransactionFromModuleCall { to, value, data, operation }.abi_encode()
}

/// A multicall whose elements all point at one input.
fn repeated(input: &[u8], times: usize) -> Vec<u8> {
    let word = |n: usize| U256::from(n).to_be_bytes_vec();
    let head = [multicallCall::SELECTOR.to_vec(), word(32), word(times)].concat();
    [head, word(32 * times).repeat(times), word(input.len()), input.to_vec()].concat()
}

#[test]
fn a_delegate_call_moves_no_ether_and_keeps_the_contract() {
    let seen = |operation| {
        let calldata = safe_call(operation, multicall(&[b"x"]));
        let calls = calls(OUTER.as_slice(), &calldata);
        calls.iter().map(|call| (call.to.unwrap(), call.value.to::<u8>())).collect::<Vec<_>>()
    };
    assert_eq!(seen(0), [(LIBRARY, 7), (LIBRARY, 0)]);
    assert_eq!(seen(1), [(LIBRARY, 0), (OUTER, 0)]);
    assert_eq!(seen(2), []);
}

#[test]
fn only_safe_1_5_takes_the_zero_address_for_the_safe() {
    let called = |to, operation| {
        let packed = [&[operation][..], &[0; 20 + 32 + 32]].concat().into();
        let data = multiSendCall { packed }.abi_encode().into();
        let batch = execTransactionFromModuleCall { to, value: U256::ZERO, data, operation: 1 };
        calls(OUTER.as_slice(), &batch.abi_encode())[1].to.unwrap()
    };
    for operation in [0, 1] {
        assert_eq!(MULTI_SEND_1_5.map(|library| called(library, operation)), [OUTER; 2]);
        assert_eq!(called(LIBRARY, operation), Address::ZERO);
    }
}

#[test]
fn the_outer_address_is_hex_or_raw() {
    let (calldata, address) = (multicall(&[b""]), Address::repeat_byte(0xab));
    let digits = hex::encode(address);
    for text in [digits.clone(), format!("0x{digits}"), format!("0X{}", digits.to_uppercase())] {
        assert_eq!(calls(text.as_bytes(), &calldata)[0].to, Some(address));
    }
    assert_eq!(calls(address.as_slice(), &calldata)[0].to, Some(address));
    assert_eq!(calls(b"0x12", &calldata)[0].to, None);
}

#[test]
fn a_wrapper_at_the_depth_limit_is_listed_but_not_opened() {
    let innermost = multicall(&[&[9; 10_000]]);
    let calldata = (0..MAX_DEPTH).fold(innermost.clone(), |inner, _| multicall(&[&inner]));
    let Calls { listed: calls, limit } = super::calls(b"", &calldata);
    assert_eq!((calls.len(), limit), (MAX_DEPTH, Some(Limit::Depth)));
    assert_eq!(calls[MAX_DEPTH - 1].path, [0; MAX_DEPTH]);
    assert_eq!(calls[MAX_DEPTH - 1].input, innermost);
}

#[test]
fn shared_offsets_cannot_multiply_the_output() {
    assert_eq!(calls(b"", &repeated(&[9; 100], 3)).len(), 3);
    assert!(is_too_large(&repeated(&[9; 100_000], 1000)));
    assert!(is_too_large(&(0..30).fold(vec![], |inner, _| repeated(&inner, 100))));
    assert_eq!(calls(b"", &repeated(b"", MAX_CALLS)).len(), MAX_CALLS);
    assert!(is_too_large(&repeated(b"", MAX_CALLS + 1)));
}

#[test]
fn a_malformed_wrapper_costs_only_its_own_calls() {
    let whole = multicall(&[b"first", &[9; 64]]);
    let calldata = multicall(&[&whole[..whole.len() - 1], &whole]);
    let paths: Vec<_> = calls(b"", &calldata).into_iter().map(|call| call.path).collect();
    assert_eq!(paths, [vec![0], vec![1], vec![1, 0], vec![1, 1]]);
}

#[test]
fn damaged_calldata_lists_only_its_own_bytes() {
    let entry = [&[0][..], &[3; 20], &[0; 63], &[2], b"hi"].concat();
    let batch = multiSendCall { packed: entry.repeat(2).into() }.abi_encode();
    let whole = multicall(&[&safe_call(1, batch), b"end"]);
    assert_eq!(calls(b"", &whole).len(), 5);
    for (at, byte) in (0..whole.len()).flat_map(|at| [0, 1, 0x40, 0xff].map(|byte| (at, byte))) {
        let mut damaged = whole.clone();
        damaged[at] = byte;
        for calldata in [&damaged[..], &whole[..at]] {
            let listed: usize =
                super::calls(b"", calldata).listed.iter().map(|call| call.input.len()).sum();
            assert!(listed <= 3 * calldata.len());
        }
    }
}
