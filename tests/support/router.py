"""A router and its neighbours as EVM code, for a node that has no compiler beside it.

Each `swap` makes every kind of call, and logs nothing:

    a precompile, which shifts the paths of the others
    TOKEN.transfer(SINK, 7)
    SINK, with half of the ether that came
    LIBRARY by delegatecall, which pays SINK 3 wei of the router's
    FAILER with 5 wei, which pays them on to SINK and then reverts
    a creation with 2 wei, whose contract destroys itself in favour of SINK

It then returns twice its `amount`, or reverts with "too little" if `fails` is set.
"""

from eth_abi.abi import encode
from eth_hash.auto import keccak

ROUTER, TOKEN, SINK, LIBRARY, FAILER, FORWARDER = (f"0x{f'e{n}' * 19}00" for n in range(1, 7))
SWAP = "function swap(uint256 amount, bool fails) payable returns (uint256 received)"
IDENTITY = 4

_OPCODES = {
    "MUL": 0x02,
    "SUB": 0x03,
    "DIV": 0x04,
    "CALLVALUE": 0x34,
    "CALLDATALOAD": 0x35,
    "CALLDATASIZE": 0x36,
    "CALLDATACOPY": 0x37,
    "POP": 0x50,
    "MSTORE": 0x52,
    "JUMPI": 0x57,
    "GAS": 0x5A,
    "JUMPDEST": 0x5B,
    "DUP1": 0x80,
    "SWAP1": 0x90,
    "LOG3": 0xA3,
    "CREATE": 0xF0,
    "CALL": 0xF1,
    "RETURN": 0xF3,
    "DELEGATECALL": 0xF4,
    "STATICCALL": 0xFA,
    "REVERT": 0xFD,
    "SELFDESTRUCT": 0xFF,
}


def op(name: str, *arguments: int | str | bytes) -> bytes:
    """An instruction after its arguments: numbers, addresses, or code that leaves a value."""

    def push(argument: int | str | bytes) -> bytes:
        if isinstance(argument, bytes):
            return argument
        number = int(argument, 16) if isinstance(argument, str) else argument
        size = max(2, (number.bit_length() + 7) // 8)
        return bytes([0x5F + size]) + number.to_bytes(size)

    return b"".join(map(push, reversed(arguments))) + bytes([_OPCODES[name]])


def calldata(signature: str, *values: object) -> bytes:
    types = signature[signature.index("(") + 1 : -1].split(",")
    return keccak(signature.encode())[:4] + encode(types, values)


def swap(sender: str, amount: int, fails: bool = False, to: str = ROUTER) -> dict[str, str]:
    """A transaction that sends `amount` wei, which must be 20 or more."""
    data = calldata("swap(uint256,bool)", amount, fails).hex()
    return {"from": sender, "to": to, "data": f"0x{data}", "value": hex(amount), "gas": "0x80000"}


def _in_memory(data: bytes) -> bytes:
    words = {at: data[at : at + 32].ljust(32, b"\0") for at in range(0, len(data), 32)}
    return b"".join(op("MSTORE", at, int.from_bytes(word)) for at, word in words.items())


def _call(to: str, value: int | bytes, data: bytes = b"") -> bytes:
    return _in_memory(data) + op("POP", op("CALL", op("GAS"), to, value, 0, len(data), 0, 0))


def _router() -> bytes:
    short_lived = op("SELFDESTRUCT", SINK)
    calls = [
        op("POP", op("STATICCALL", op("GAS"), IDENTITY, 0, 4, 0, 0)),
        _call(TOKEN, 0, calldata("transfer(address,uint256)", SINK, 7)),
        _call(SINK, op("DIV", op("CALLVALUE"), 2)),
        op("POP", op("DELEGATECALL", op("GAS"), LIBRARY, 0, 0, 0, 0)),
        _call(FAILER, 5),
        _in_memory(short_lived) + op("POP", op("CREATE", 2, 0, len(short_lived))),
    ]
    returns = op("MSTORE", 0, op("MUL", op("CALLDATALOAD", 4), 2)) + op("RETURN", 0, 32)
    reason = calldata("Error(string)", "too little")
    reverts = op("JUMPDEST") + _in_memory(reason) + op("REVERT", 0, len(reason))

    def up_to_revert(target: int) -> bytes:
        return b"".join(calls) + op("JUMPI", target, op("CALLDATALOAD", 36)) + returns

    return up_to_revert(len(up_to_revert(0))) + reverts


_CODE = {
    ROUTER: _router(),
    TOKEN: op("MSTORE", 0, 1) + op("RETURN", 0, 32),
    LIBRARY: _call(SINK, 3),
    FAILER: _call(SINK, op("CALLVALUE")) + op("REVERT", 0, 0),
    # It hands its call and its ether on to the router.
    FORWARDER: op("CALLDATACOPY", 0, 0, op("CALLDATASIZE"))
    + op("CALL", op("GAS"), ROUTER, op("CALLVALUE"), 0, op("CALLDATASIZE"), 0, 0),
}
CONTRACTS = {address: f"0x{code.hex()}" for address, code in _CODE.items()}
