"""A made-up Ethereum node with the oddities of real ones, for `tests.support.cases`.

Its state has `head`, `finalized` and `logs` (block, address, topics, data), with one transaction
to a block. A log is emitted `times` times, with an index each, and each is `sent` so many times in
a reply; `raw` overrides its fields. The oddities are the other keys that the methods read.
Without `contracts` or `senders`, the node lacks the methods that read them.
"""

import collections
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

Json = dict[str, Any]
EPOCH = 1_700_000_000  # Block N has the time EPOCH + 12 N.


class RpcError(Exception):
    """A code and a message."""


def digest(*parts: object) -> str:
    return "0x" + hashlib.sha256(repr(parts).encode()).hexdigest()


class Node(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, state: Json) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.state = dict(state)
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def reply(self, call: Json) -> Json:
        reply = {"jsonrpc": "2.0", "id": call["id"]}
        try:
            if not hasattr(self, call["method"]):
                raise RpcError(-32601, "method not found")
            return {**reply, "result": getattr(self, call["method"])(*call.get("params", []))}
        except RpcError as error:
            return {**reply, "error": dict(zip(["code", "message"], error.args, strict=False))}

    def number(self, tag: str) -> int:
        head, first = self.state["head"], self.state.get("first_block", 0)
        final = self.state.get("finalized", head)
        tags = {"latest": head, "safe": final, "finalized": final, "earliest": first}
        return int(tags[tag]) if tag in tags else int(tag, 16)

    def hash(self, number: int) -> str:
        return digest(number, number >= self.state.get("fork_from", 1 << 62))

    def time(self, number: int) -> str:
        return hex((EPOCH + 12 * number) * self.state.get("ticks_per_second", 1))

    def skipped(self, number: int) -> bool:
        """Whether the chain made no block at this height."""
        return any(first <= number <= last for first, last in self.state.get("null_rounds", []))

    def all_logs(self) -> list[Json]:
        """On a `busy` chain another contract logs in every block."""
        other = {"address": "0x" + "99" * 20, "topics": [digest("other")], "data": "0x"}
        blocks = range(1, self.state["head"] + 1 if self.state.get("busy") else 0)
        return [*self.state["logs"], *({**other, "block": block} for block in blocks)]

    def part(self, key: str) -> Any:
        if key not in self.state:
            raise RpcError(-32601, "method not found")
        return self.state[key]

    def contract(self, address: str, tag: str) -> Json:
        """`contracts` has each address's states, the oldest first: from, code, slots and calls."""
        states = reversed(self.part("contracts").get(address.lower(), []))
        begun = (one for one in states if one.get("from", 0) <= self.number(tag))
        return next(begun, {"code": "0x"})

    def transactions(self) -> list[Json]:
        """`senders` has block, from, to, perhaps hash, and `unlisted` if the block omits it."""
        return [
            {
                "hash": digest("tx", one["block"]),
                "blockNumber": hex(one["block"]),
                "blockHash": self.hash(one["block"]),
                **one,
            }
            for one in self.part("senders")
        ]

    def eth_getCode(self, address: str, tag: str) -> Any:
        return self.contract(address, tag).get("code", "0x6080")

    def eth_getStorageAt(self, address: str, slot: str, tag: str) -> Any:
        slots = self.contract(address, tag).get("slots", {})
        return slots.get(f"0x{int(slot, 16):064x}", "0x" + "00" * 32)

    def eth_call(self, call: Json, tag: str) -> Any:
        """`calls` has, by selector, the bytes returned or an error's code and message."""
        contract = self.contract(call["to"], tag)
        otherwise = "0x" if contract.get("code") == "0x" else [3, "execution reverted"]
        result = contract.get("calls", {}).get(call["data"][:10], otherwise)
        if isinstance(result, list):
            raise RpcError(*result)
        return result

    def eth_getTransactionByHash(self, wanted: str) -> Json | None:
        if "hash_refusal" in self.state:
            raise RpcError(*self.state["hash_refusal"])
        return next((one for one in self.transactions() if one["hash"] == wanted), None)

    def eth_chainId(self) -> str:
        return hex(self.state.get("chain", 777))

    def eth_blockNumber(self) -> str:
        return hex(self.state["head"])

    def eth_getBlockByNumber(self, tag: str, whole: bool = False) -> Json | None:
        number = self.number(tag)
        if number < self.state.get("first_block", 0):
            raise RpcError(-32000, self.state["too_early"])
        if self.skipped(number) and self.state.get("null_round_error"):
            raise RpcError(12, self.state["null_round_error"].format(number))
        if number > self.state["head"] or self.skipped(number):
            return None
        parent = next((n for n in range(number - 1, -1, -1) if not self.skipped(n)), -1)
        has_logs = any(log["block"] == number for log in self.all_logs())
        sent = self.transactions() if "senders" in self.state else []
        listed = [one for one in sent if one["block"] == number and not one.get("unlisted")]
        return {
            "number": hex(number),
            "hash": self.hash(number),
            "parentHash": self.hash(parent),
            "timestamp": self.time(number),
            "transactions": [one if whole else one["hash"] for one in listed],
            "logsBloom": "0x" + ("ff" if has_logs else "00") * 256,
        }

    def eth_getBlockByHash(self, wanted: str, whole: bool = False) -> Json | None:
        found = [n for n in range(self.state["head"] + 1) if self.hash(n) == wanted]
        return self.eth_getBlockByNumber(hex(found[0]), whole) if found else None

    def eth_getLogs(self, wanted: Json) -> list[Json] | None:
        state = self.state
        first, last = (self.number(wanted.get(key, "latest")) for key in ["fromBlock", "toBlock"])
        if "blockHash" in wanted:
            if not (header := self.eth_getBlockByHash(wanted["blockHash"])):
                raise RpcError(-32000, "unknown block")
            first = last = int(header["number"], 16)
        if first < state.get("first_block", 0):
            raise RpcError(-32000, state["too_early"])
        if "refusal" in state:
            raise RpcError(*state["refusal"])
        addresses = str(wanted.get("address", "")).lower()
        topic0 = (wanted.get("topics") or [None])[0]
        found: list[Json] = []
        earlier: collections.Counter[int] = collections.Counter()
        for log in (each for each in self.all_logs() for _ in range(each.get("times", 1))):
            index = earlier[log["block"]]
            earlier[log["block"]] += 1
            if (
                first <= log["block"] <= last
                and (not addresses or log["address"] in addresses)
                and (not topic0 or log["topics"][0] in str(topic0))
            ):
                found += [self.as_sent(log, index)] * log.get("sent", 1)
        # The others are pruned, or come from a node that lags.
        seen = range(state.get("logs_from", 0), state["head"] - state.get("logs_lag", 0) + 1)
        found = [log for log in found if int(log["blockNumber"], 16) in seen]
        return found[: state.get("silent_cap")] or (None if state.get("empty_is_null") else [])

    def as_sent(self, log: Json, index: int) -> Json:
        block, has_own_hash = log["block"], self.state.get("logs_have_own_hash")
        return {
            "address": log["address"].replace("0x", self.state.get("address_prefix", "0x")),
            "topics": log["topics"],
            "data": log["data"],
            "blockNumber": hex(block),
            "blockHash": digest("other", block) if has_own_hash else self.hash(block),
            "transactionHash": digest("tx", block),
            "transactionIndex": "0x0",
            "logIndex": hex(index),
            "removed": False,
            **({"blockTimestamp": self.time(block)} if self.state.get("logs_have_time") else {}),
            **log.get("raw", {}),
        }


class _Handler(BaseHTTPRequestHandler):
    server: Node

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = self.server.reply
        self.answer(200, [*map(reply, asked)] if isinstance(asked, list) else reply(asked))

    def do_GET(self) -> None:
        """It is also the explorer: `sourcify` and `blockscout` have each address's reply."""
        reply = None
        paths = {"sourcify": r"/v2/contract/\d+/", "blockscout": "/api/v2/smart-contracts/"}
        for service, path in paths.items():
            if found := re.match(rf"{path}(\w+)", self.path):
                reply = self.server.state.get(service, {}).get(found[1].lower())
        self.answer(200 if reply else 404, reply or {"match": None})

    def answer(self, status: int, value: object) -> None:
        body = json.dumps(value).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
