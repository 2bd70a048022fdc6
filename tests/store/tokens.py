"""Tokens that keep real balances, written in the EVM's own instructions."""

from eth_hash.auto import keccak

OPCODES = {
    **{"STOP": 0x00, "ADD": 0x01, "SUB": 0x03, "EQ": 0x14, "SHR": 0x1C, "CALLER": 0x33},
    **{"CALLDATALOAD": 0x35, "MSTORE": 0x52, "SLOAD": 0x54, "SSTORE": 0x55, "JUMPI": 0x57},
    **{"JUMPDEST": 0x5B, "LOG2": 0xA2, "LOG3": 0xA3, "RETURN": 0xF3},
}
PUSH32 = 0x7F
FUNCTION_SIZE = 1024

CALLER, NOBODY = ["CALLER"], [0]
FIRST, SECOND = [4, "CALLDATALOAD"], [36, "CALLDATALOAD"]


def selector(signature):
    return keccak(signature.encode())[:4]


def assembled(instructions):
    """A number stands for its push."""
    return b"".join(
        bytes([OPCODES[one]]) if isinstance(one, str) else bytes([PUSH32]) + one.to_bytes(32)
        for one in instructions
    )


def change(holder, operation, amount):
    """A holder's balance is in the slot of its address."""
    return [*amount, *holder, "SLOAD", operation, *holder, "SSTORE"]


def log(signature, holders, amount):
    topics = [one for holder in reversed(holders) for one in holder]
    topics.append(int.from_bytes(keccak(signature.encode())))
    return [*amount, 0, "MSTORE", *topics, 32, 0, f"LOG{len(holders) + 1}"]


def token(logs_mints, logs_deposits):
    """`deposit` and `withdraw` take an amount. WETH logs only deposits, and most tokens mints."""
    transfer = "Transfer(address,address,uint256)"
    functions = {
        "balanceOf(address)": [*FIRST, "SLOAD", 0, "MSTORE", 32, 0, "RETURN"],
        "transfer(address,uint256)": change(CALLER, "SUB", SECOND)
        + change(FIRST, "ADD", SECOND)
        + log(transfer, [CALLER, FIRST], SECOND),
        "deposit(uint256)": change(CALLER, "ADD", FIRST)
        + log(transfer, [NOBODY, CALLER], FIRST) * logs_mints
        + log("Deposit(address,uint256)", [CALLER], FIRST) * logs_deposits,
        "withdraw(uint256)": change(CALLER, "SUB", FIRST)
        + log(transfer, [CALLER, NOBODY], FIRST) * logs_mints
        + log("Withdrawal(address,uint256)", [CALLER], FIRST) * logs_deposits,
    }
    jumps = []
    for place, signature in enumerate(functions, 1):
        is_called = [0, "CALLDATALOAD", 224, "SHR", int.from_bytes(selector(signature)), "EQ"]
        jumps += [*is_called, place * FUNCTION_SIZE, "JUMPI"]
    pieces = [jumps, *(["JUMPDEST", *body] for body in functions.values())]
    return "0x" + b"".join(assembled(one).ljust(FUNCTION_SIZE, b"\0") for one in pieces).hex()
