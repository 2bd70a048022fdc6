"""A real node, and a proxy in front of it that plays providers."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from eth_hash.auto import keccak

from tests.support.anvil import call, post, started

# Logs its calldata: three words as topics, and the rest as data.
EMITTER = "0x366000600037604051602051600051606036036060a300"
TRANSFER = keccak(b"Transfer(address,address,uint256)")
APPROVAL = keccak(b"Approval(address,address,uint256)")
# A cast from FixedString would cut the zeros.
TOKENS = [f"0x{digit * 38}00" for digit in "abc"]
STRANGER = "0x" + "d" * 40
FACTORY = "0x" + "f" * 38 + "00"
CHILDREN = [f"0x{digit * 38}00" for digit in "123"]

# The finalized block is this far behind the head.
FINALITY = 8


def word(value):
    return (int(value, 16) if isinstance(value, str) else value).to_bytes(32)


class Anvil:
    def __init__(self, url, chain):
        self.url, self.chain, self.amount = url, chain, 0
        self.sender = self.call("eth_accounts")[0]
        for address in [*TOKENS, STRANGER, FACTORY, *CHILDREN]:
            self.call("anvil_setCode", address, EMITTER)
        self.mine()

    @classmethod
    @contextlib.contextmanager
    def start(cls, chain=31337, first_block=0):
        options = ["--chain-id", chain, "--slots-in-an-epoch", FINALITY // 2]
        with started(*options, "--number", first_block) as url:
            yield cls(url, chain)

    def call(self, method, *params):
        return call(self.url, method, *params)

    @property
    def head(self):
        return int(self.call("eth_blockNumber"), 16)

    def log(self, address, topic, data, first=1, second=2):
        """A transaction that makes the contract log this."""
        calldata = topic + word(first) + word(second) + data
        return {"from": self.sender, "to": address, "data": f"0x{calldata.hex()}", "gas": "0x20000"}

    def transfer(self, address, topic=TRANSFER, **indexed):
        """No two have the same amount."""
        self.amount += 1
        return self.log(address, topic, word(self.amount), **indexed)

    def mine(self, *transactions):
        for transaction in transactions:
            self.call("eth_sendTransaction", transaction)
        self.call("evm_mine")

    def grow(self, random, blocks, addresses=(*TOKENS, STRANGER)):
        for _ in range(blocks):
            self.mine(*map(self.transfer, random.sample(addresses, random.choice([0, 0, 1, 3]))))

    def reorg(self, random, depth):
        blocks = [block for block in range(depth) if random.random() < 0.4]
        self.call("anvil_reorg", depth, [[self.transfer(random.choice(TOKENS)), n] for n in blocks])

    def logs(self, addresses=TOKENS, first=0, last=None, **more):
        blocks = {"fromBlock": hex(first), "toBlock": hex(self.head if last is None else last)}
        return self.call("eth_getLogs", {"address": addresses, **blocks, **more})


class Refuse(Exception):
    """Raised by a play, to answer a call with a JSON-RPC error."""

    def __init__(self, message, code=-32005, status=200, data=None):
        self.status = status
        self.error = {"code": code, "message": message} | ({"data": data} if data else {})


class Raw(Exception):
    """Raised by a play, to answer the whole request with anything at all."""

    def __init__(self, status, body=b"", headers=None):
        self.status, self.body, self.headers = status, body, headers or {}


class Provider(ThreadingHTTPServer):
    """`play(method, params, result)` is given the node's result for each call, and returns ours."""

    request_queue_size = 128
    KEY = "s3cr3t-k3y"

    def __init__(self, node, play=None, max_batch=100):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.node, self.play, self.max_batch, self.calls = node, play, max_batch, []
        self.url = f"http://127.0.0.1:{self.server_port}/v2/{self.KEY}"
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def asked(self, method):
        return [params[0] for name, params in self.calls if name == method]

    def filters(self):
        """Those that name contracts. The others check on the node."""
        return [asked for asked in self.asked("eth_getLogs") if "address" in asked]

    def answer(self, request):
        calls = request if isinstance(request, list) else [request]
        if isinstance(request, list) and len(calls) > self.max_batch:
            return 200, {"id": None, "error": {"code": -32600, "message": "invalid request"}}
        status, replies = 200, []
        for one in calls:
            self.calls.append((one["method"], one["params"]))
            reply = post(self.node.url, one)
            try:
                if self.play and "result" in reply:
                    with self.lock:
                        reply["result"] = self.play(one["method"], one["params"], reply["result"])
            except Refuse as refusal:
                status, reply = refusal.status, {"id": one["id"], "error": refusal.error}
            replies.append(reply)
        # The replies of a batch may come in any order.
        return status, replies[::-1] if isinstance(request, list) else replies[0]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        # Scanners get killed in the middle of a request.
        with contextlib.suppress(OSError, json.JSONDecodeError):
            super().handle()

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            status, reply = self.server.answer(request)
            body, headers = json.dumps(reply).encode(), {}
        except Raw as raw:
            status, body, headers = raw.status, raw.body, raw.headers
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = "Content-Length" in headers
