//! The functions that carry other calls, and where each keeps them.

use std::sync::LazyLock;

use alloy_primitives::{Address, U256, address, keccak256};

use super::tuple::Tuple;

#[derive(Clone, Copy)]
pub(super) enum Target {
    /// The contract that is running.
    Itself,
    Call(Address),
    /// Code that runs as the contract that called it.
    Delegate(Address),
    /// An ERC-4337 account, which is not called if there is no calldata for it.
    Account(Address),
}

pub(super) struct Request<'a> {
    pub target: Target,
    pub value: U256,
    pub input: &'a [u8],
}

/// Takes a wrapper's requests in turn, and returns `None` to stop.
type Sink<'s, 'a> = &'s mut dyn FnMut(Request<'a>) -> Option<()>;

/// Returns `None` if the arguments are malformed.
type Reader = for<'a> fn(Tuple<'a>, Sink<'_, 'a>) -> Option<()>;

#[rustfmt::skip]
const WRAPPERS: &[(&str, Reader)] = &[
    // OpenZeppelin's and Uniswap's multicall, and BoringBatchable.
    ("multicall(bytes[])", |args, sink| own_calls(args, 0, sink)),
    ("multicall(uint256,bytes[])", |args, sink| own_calls(args, 1, sink)),
    ("multicall(bytes32,bytes[])", |args, sink| own_calls(args, 1, sink)),
    ("batch(bytes[],bool)", |args, sink| own_calls(args, 0, sink)),
    // Multicall3, which includes Multicall and Multicall2.
    ("multicall((address,bytes)[])", |args, sink| args.each(0, |call| sink(unpaid(call, 1)?))),
    ("aggregate((address,bytes)[])", |args, sink| args.each(0, |call| sink(unpaid(call, 1)?))),
    ("blockAndAggregate((address,bytes)[])", |args, sink| args.each(0, |call| sink(unpaid(call, 1)?))),
    ("tryAggregate(bool,(address,bytes)[])", |args, sink| args.each(1, |call| sink(unpaid(call, 1)?))),
    ("tryBlockAndAggregate(bool,(address,bytes)[])", |args, sink| args.each(1, |call| sink(unpaid(call, 1)?))),
    ("aggregate3((address,bool,bytes)[])", |args, sink| args.each(0, |call| sink(unpaid(call, 2)?))),
    ("aggregate3Value((address,bool,uint256,bytes)[])", |args, sink| args.each(0, |call| sink(paid(call, 2, 3)?))),
    // Morpho's Bundler3.
    ("multicall((address,bytes,uint256,bool,bytes32)[])", |args, sink| args.each(0, |call| sink(paid(call, 2, 1)?))),
    // Safe, and its module for ERC-4337.
    ("execTransaction(address,uint256,bytes,uint8,uint256,uint256,uint256,address,address,bytes)", operation),
    ("execTransactionFromModule(address,uint256,bytes,uint8)", operation),
    ("execTransactionFromModuleReturnData(address,uint256,bytes,uint8)", operation),
    ("executeUserOp(address,uint256,bytes,uint8)", operation),
    ("executeUserOpWithErrorString(address,uint256,bytes,uint8)", operation),
    ("multiSend(bytes)", multi_send),
    // ERC-4337's EntryPoint: version 0.6, then 0.7 and later.
    ("handleOps((address,uint256,bytes,bytes,uint256,uint256,uint256,uint256,uint256,bytes,bytes)[],address)", user_operations),
    ("handleOps((address,uint256,bytes,bytes,bytes32,uint256,bytes32,bytes,bytes)[],address)", user_operations),
    ("handleAggregatedOps(((address,uint256,bytes,bytes,uint256,uint256,uint256,uint256,uint256,bytes,bytes)[],address,bytes)[],address)", aggregated_operations),
    ("handleAggregatedOps(((address,uint256,bytes,bytes,bytes32,uint256,bytes32,bytes,bytes)[],address,bytes)[],address)", aggregated_operations),
    ("executeUserOp((address,uint256,bytes,bytes,bytes32,uint256,bytes32,bytes,bytes),bytes32)", marked_operation),
    // Smart accounts. The two odd names are Biconomy's, chosen for their cheap selectors.
    ("execute(address,uint256,bytes)", |args, sink| sink(paid(args, 1, 2)?)),
    ("execute_ncC(address,uint256,bytes)", |args, sink| sink(paid(args, 1, 2)?)),
    ("execute(address,uint256,bytes,uint8)", operation),
    ("executeBatch(address[],bytes[])", |args, sink| parallel_arrays(args, None, 1, sink)),
    ("executeBatch(address[],uint256[],bytes[])", |args, sink| parallel_arrays(args, Some(1), 2, sink)),
    ("executeBatch_y6U(address[],uint256[],bytes[])", |args, sink| parallel_arrays(args, Some(1), 2, sink)),
    ("executeBatch((address,uint256,bytes)[])", executions),
    ("execute(bytes32,bytes)", execute_in_mode),
];

/// Safe 1.5's MultiSend and MultiSendCallOnly, on every chain. Unlike earlier ones with the same
/// selector, they take the zero address for the contract that is running.
pub(super) const MULTI_SEND_1_5: [Address; 2] = [
    address!("218543288004CD07832472D464648173c77D7eB7"),
    address!("A83c336B20401Af773B6219BA5027174338D1836"),
];

static SELECTORS: LazyLock<Vec<[u8; 4]>> = LazyLock::new(|| {
    let selector = |signature| *keccak256(signature).first_chunk().expect("a hash has four bytes");
    WRAPPERS.iter().map(|(signature, _)| selector(signature)).collect()
});

/// Returns `None` if `calldata` is no well-formed wrapper, or if `sink` stopped.
pub(super) fn read<'a>(calldata: &'a [u8], sink: Sink<'_, 'a>) -> Option<()> {
    let (selector, args) = calldata.split_first_chunk()?;
    let (_, reader) = WRAPPERS[SELECTORS.iter().position(|known| known == selector)?];
    reader(Tuple(args), sink)
}

/// A call whose address is the first field.
fn unpaid(call: Tuple, input: usize) -> Option<Request> {
    let target = Target::Call(call.address(0)?);
    Some(Request { target, value: U256::ZERO, input: call.bytes(input)? })
}

fn paid(call: Tuple, value: usize, input: usize) -> Option<Request> {
    Some(Request { value: call.uint(value)?, ..unpaid(call, input)? })
}

fn own_calls<'a>(args: Tuple<'a>, field: usize, sink: Sink<'_, 'a>) -> Option<()> {
    let (len, inputs) = args.array(field)?;
    (0..len).try_for_each(|at| {
        sink(Request { target: Target::Itself, value: U256::ZERO, input: inputs.bytes(at)? })
    })
}

/// Safe's `Enum.Operation`.
fn call_or_delegate(operation: u8, to: Address) -> Option<Target> {
    [Target::Call(to), Target::Delegate(to)].get(usize::from(operation)).copied()
}

/// Arguments that start with `to`, `value`, `data` and `operation`.
fn operation<'a>(args: Tuple<'a>, sink: Sink<'_, 'a>) -> Option<()> {
    let target = call_or_delegate(args.uint(3)?.try_into().ok()?, args.address(0)?)?;
    sink(Request { target, ..paid(args, 1, 2)? })
}

/// Each is packed: one byte of operation, the address, the value, the input's length, the input.
fn multi_send<'a>(args: Tuple<'a>, sink: Sink<'_, 'a>) -> Option<()> {
    let mut packed = args.bytes(0)?;
    // The contract's own loop stops when a word or less is left.
    while packed.len() > 32 {
        let (&[operation, ref to @ ..], words) = packed.split_first_chunk::<21>()?;
        let (value, len) = (Tuple(words).uint(0)?, Tuple(words).size(1)?);
        let (input, rest) = words[64..].split_at_checked(len)?;
        sink(Request { target: call_or_delegate(operation, to.into())?, value, input })?;
        packed = rest;
    }
    Some(())
}

/// In every version an operation starts with `sender`, `nonce`, `initCode` and `callData`.
fn user_operations<'a>(args: Tuple<'a>, sink: Sink<'_, 'a>) -> Option<()> {
    args.each(0, |op| sink(Request { target: Target::Account(op.address(0)?), ..unpaid(op, 3)? }))
}

fn aggregated_operations<'a>(args: Tuple<'a>, sink: Sink<'_, 'a>) -> Option<()> {
    args.each(0, |group| user_operations(group, sink))
}

/// An operation's calldata may be this function's selector and then the account's real orders.
/// The EntryPoint then passes it the whole operation, and a trace shows that.
fn marked_operation<'a>(args: Tuple<'a>, sink: Sink<'_, 'a>) -> Option<()> {
    const MARK: &[u8] = &[0x8d, 0xd7, 0x71, 0x2f];
    /// The offset of a dynamic value in a head of two words.
    const AFTER_TWO_WORDS: Option<usize> = Some(64);

    let orders = match args.size(0) {
        AFTER_TWO_WORDS => Tuple(args.tuple(0)?.bytes(3)?.strip_prefix(MARK)?),
        _ => args,
    };
    // Most accounts run the orders as a call to themselves. Some read them as `(address, bytes)`.
    if orders.0.starts_with(&[0; 12]) && orders.size(1) == AFTER_TWO_WORDS {
        return sink(unpaid(orders, 1)?);
    }
    orders.0.first()?;
    sink(Request { target: Target::Itself, value: U256::ZERO, input: orders.0 })
}

/// The addresses come first. An empty array of values means that no call has one.
fn parallel_arrays<'a>(
    args: Tuple<'a>,
    values: Option<usize>,
    inputs: usize,
    sink: Sink<'_, 'a>,
) -> Option<()> {
    let ((len, targets), (input_count, inputs)) = (args.array(0)?, args.array(inputs)?);
    let (value_count, values) = values.map_or(Some((0, args)), |field| args.array(field))?;
    if input_count != len || ![0, len].contains(&value_count) {
        return None;
    }
    (0..len).try_for_each(|at| {
        let value = if value_count == 0 { U256::ZERO } else { values.uint(at)? };
        sink(Request {
            target: Target::Call(targets.address(at)?),
            value,
            input: inputs.bytes(at)?,
        })
    })
}

fn executions<'a>(args: Tuple<'a>, sink: Sink<'_, 'a>) -> Option<()> {
    args.each(0, |call| sink(paid(call, 1, 2)?))
}

/// ERC-7579 and ERC-7821. The mode's first byte is the kind of call, and bytes 6 to 9 select an
/// extension, which may encode its calls in any way.
fn execute_in_mode<'a>(args: Tuple<'a>, sink: Sink<'_, 'a>) -> Option<()> {
    const SINGLE: u8 = 0x00;
    const BATCH: u8 = 0x01;
    const DELEGATE: u8 = 0xff;
    const PLAIN: &[u8] = &[0; 4];
    const WITH_OP_DATA: &[u8] = &[0x78, 0x21, 0, 1];
    const OF_BATCHES: &[u8] = &[0x78, 0x21, 0, 2];

    let (mode, encoded) = (args.word(0)?, args.bytes(1)?);
    // Here the zero address stands for the account itself.
    let sink = &mut |request: Request<'a>| match request.target {
        Target::Call(Address::ZERO) => sink(Request { target: Target::Itself, ..request }),
        _ => sink(request),
    };
    match (mode[0], &mode[6..10]) {
        (BATCH, PLAIN | WITH_OP_DATA) => executions(Tuple(encoded), sink),
        (BATCH, OF_BATCHES) => {
            let (len, batches) = Tuple(encoded).array(0)?;
            (0..len).try_for_each(|at| executions(Tuple(batches.bytes(at)?), sink))
        }
        (SINGLE, PLAIN) => {
            let (to, rest) = encoded.split_first_chunk::<20>()?;
            let value = Tuple(rest).uint(0)?;
            sink(Request { target: Target::Call(to.into()), value, input: &rest[32..] })
        }
        (DELEGATE, PLAIN) => {
            let (code, input) = encoded.split_first_chunk::<20>()?;
            sink(Request { target: Target::Delegate(code.into()), value: U256::ZERO, input })
        }
        _ => None,
    }
}
