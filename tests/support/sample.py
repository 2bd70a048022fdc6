"""A made-up stretch of chain and its ABIs, for the demo, the manual and the benches."""

import json
from collections.abc import Iterator
from pathlib import Path

from Crypto.Hash import keccak

from tests.support.clickhouse import ROOT

TOKEN, FACTORY, POOL, MARKET, MARKET_IMPLEMENTATION, POOL_TEMPLATE = (
    f"0x{digit * 40}" for digit in "123456"
)
BLOCKS = 200
# 2025-01-01. Blocks are six hours apart, so that the sample spans two months.
FIRST_TIME, SECONDS_PER_BLOCK = 1_735_689_600, 6 * 3600

ORDER = "(string memo, (address token, uint256 amount)[] items) order"
ORDER_TYPE = "(string,(address,uint256)[])"
ABIS = {
    "token": (ROOT / "seeds" / "erc20.abi").read_text(),
    "factory": "event PoolCreated(address indexed token0, address indexed token1, uint24 fee,"
    " address pool)",
    "pool": "event Swap(address indexed sender, address indexed recipient, int256 amount0,"
    " int256 amount1, uint160 sqrtPriceX96, uint128 liquidity, int24 tick)",
    "market": f"event OrderFilled(address indexed maker, {ORDER})\nfunction fill({ORDER})",
}


def hashed(data: bytes | str) -> str:
    data = data.encode() if isinstance(data, str) else data
    return keccak.new(data=data, digest_bits=256).hexdigest()


def words(*values: int | str) -> str:
    numbers = (int(value, 16) if isinstance(value, str) else value for value in values)
    return "".join(f"{number % 2**256:064x}" for number in numbers)


class Dice:
    """The wyrand generator. The manual shows its numbers, so they must never change."""

    state = 1

    def bits(self, count: int) -> int:
        if count > 64:
            return self.bits(count - 64) << 64 | self.bits(64)
        self.state = (self.state + 0x2D358DCCAA6C78A5) % 2**64
        high, low = divmod(self.state * (self.state ^ 0x8BB84B93962EACC9), 2**64)
        return (high ^ low) % (1 << count)

    def below(self, limit: int, bits: int) -> int:
        return self.bits(bits) * limit >> bits


def activity(block: int, dice: Dice) -> Iterator[tuple[str, list[str], str, str]]:
    """Each transaction's contract, its one log, and its calldata if that is of interest."""
    if block == 1:
        created = hashed("PoolCreated(address,address,uint24,address)")
        yield FACTORY, [created, words(TOKEN), words(MARKET)], words(3000, POOL), ""
    for turn in range(20):
        sender, receiver = (words(hashed(dice.bits(16).to_bytes(2))[24:]) for _ in range(2))
        value = dice.below(10**22, 128)
        if turn % 10 in (1, 5):
            swap = hashed("Swap(address,address,int256,int256,uint160,uint128,int24)")
            amounts = words(-value, dice.bits(32), dice.bits(128) >> 28, dice.bits(64))
            tick = words(dice.below(200_000, 32) - 200_000)
            yield POOL, [swap, sender, receiver], amounts + tick, ""
        elif turn % 10 == 2:
            memo = f'order "{block}"'.encode()
            order = words(32, 64, 128, len(memo), memo.hex().ljust(64, "0"), 1, TOKEN, value)
            topics = [hashed(f"OrderFilled(address,{ORDER_TYPE})"), sender]
            yield MARKET, topics, order, hashed(f"fill({ORDER_TYPE})")[:8] + order
        else:
            topics = [hashed("Transfer(address,address,uint256)"), sender, receiver]
            # The short one is the failure that the demo shows.
            data = words(value)[: 40 if (block, turn) == (1, 3) else None]
            calldata = hashed("transfer(address,uint256)")[:8] + words(receiver, value)
            yield TOKEN, topics, data, calldata


def write(folder: Path) -> None:
    """Writes `logs.jsonl`, `transactions.jsonl` and an `.abi` file for each contract."""
    for name, abi in ABIS.items():
        (folder / f"{name}.abi").write_text(abi + "\n")
    dice = Dice()
    with (
        (folder / "logs.jsonl").open("w") as logs,
        (folder / "transactions.jsonl").open("w") as calls,
    ):
        for block in range(1, BLOCKS + 1):
            for index, (contract, topics, data, calldata) in enumerate(activity(block, dice)):
                row = {
                    "block_number": block,
                    "block_timestamp": FIRST_TIME + (block - 1) * SECONDS_PER_BLOCK,
                    "transaction_index": index,
                    "transaction_hash": hashed(f"{block}/{index}"),
                }
                log = {**row, "log_index": index, "address": contract[2:]}
                log |= {f"topic{n}": topics[n] if n < len(topics) else None for n in range(4)}
                print(json.dumps({**log, "data": data}, separators=(",", ":")), file=logs)
                if calldata:
                    call = {**row, "to_address": contract[2:], "input": calldata}
                    print(json.dumps(call, separators=(",", ":")), file=calls)
