"""A proxy's logs are read by the implementation that ran, or else carry a warning."""

import pytest
from eth_hash.auto import keccak
from nodes import Provider, Refuse, word
from scanner import eventually

PROXY, BEACON, V1, V2 = (f"0x{digits * 20}" for digits in ["44", "be", "51", "52"])
GIVER, TAKER = (f"0x{digits * 20}" for digits in ["a1", "b2"])
ABIS = {
    V1: "event Handed(address indexed giver, address taker)",
    V2: "event Handed(address giver, address indexed taker)",
}
# Logs its calldata, two words as topics and the rest as data. To a mere selector it returns slot 0.
CODE = "0x36600414601857365f5f376020515f51604036036040a2005b5f545f5260205ff3"
RIGHT, WARNED = [GIVER, []], ["ambiguous_abi"]


def slot(name):
    return hex(int.from_bytes(keccak(f"eip1967.proxy.{name}".encode())) - 1)


class Desk:
    """A proxy whose upgrade moves an indexed flag."""

    def __init__(self, scanner, anvil):
        self.scanner, self.anvil, self.abis = scanner, anvil, {}
        (scanner.folder / "contracts_registry.csv").unlink()
        for address in (PROXY, BEACON):
            anvil.call("anvil_setCode", address, CODE)

    def store(self, address, place, target):
        self.anvil.call("anvil_setStorageAt", address, place, f"0x{word(target).hex()}")
        self.anvil.mine()

    def add(self, implementation, abi=None):
        self.abis[implementation] = abi or ABIS[implementation]
        rows = "".join(f'{PROXY},{key},"{abi}"\n' for key, abi in self.abis.items())
        new = self.scanner.folder / "new"
        new.write_text(f"contract_address,implementation_address,abi_json\n{rows}")
        new.replace(self.scanner.folder / "contracts_abi.csv")

    def emit(self, address, signature, *values):
        data = keccak(signature.encode()) + b"".join(map(word, values))
        return {"from": self.anvil.sender, "to": address, "data": data.hex(), "gas": "0x20000"}

    def handed(self, version):
        values = (GIVER, TAKER) if version == V1 else (TAKER, GIVER)
        return self.emit(PROXY, "Handed(address,address)", *values)

    def upgrade(self, address=PROXY):
        """A block with a log on either side of the upgrade."""
        upgraded = self.emit(address, "Upgraded(address)", V2)
        self.anvil.mine(self.handed(V1), upgraded, self.handed(V2))

    def rows(self, table="decoded_logs"):
        if not self.scanner.ch.value(f"EXISTS {table}"):
            return []
        return self.scanner.ch.rows(f"""
            SELECT decoded_params['giver'], warnings FROM {table}
            WHERE event_name = 'Handed' ORDER BY block_number, log_index""")


@pytest.fixture
def desk(scanner, anvil):
    return Desk(scanner, anvil)


def test_an_upgrade_under_a_follower_warns_until_its_abi_is_there(scanner, anvil, desk):
    def shows(*rows):
        eventually(lambda: desk.rows() == desk.rows("stored") == [*rows])

    desk.store(PROXY, slot("implementation"), V1)
    desk.add("", ABIS[V1])
    anvil.mine(desk.handed(V1))
    with scanner.running([anvil], "--follow", "--poll-interval", 0.1, "--into", "stored"):
        shows(RIGHT)
        desk.upgrade()
        shows(RIGHT, RIGHT, [TAKER, WARNED])
        status = scanner.status()
        assert status.returncode == 1 and f"FILE --implementation {V2}" in status.stdout
        desk.add(V2)
        shows(RIGHT, RIGHT, RIGHT)
        assert scanner.status().returncode == 0
        anvil.call("anvil_reorg", 1, [])
        anvil.mine(desk.handed(V1))
        # With the event gone, nothing says which of the two ABIs held after the node was asked.
        shows(RIGHT, [GIVER, WARNED])


def test_a_first_implementation_is_asked_of_the_node_and_a_filter_hides_no_upgrade(
    scanner, anvil, desk
):
    desk.store(PROXY, f"0x{keccak(b'org.zeppelinos.proxy.implementation').hex()}", V1)
    anvil.mine(desk.handed(V1))
    desk.upgrade()
    desk.add(V2)
    said = scanner.to_head(anvil, "--topic0", "Handed").stderr
    assert f"runs the implementation {V1} at first" in said
    assert desk.rows() == [[TAKER, WARNED], [TAKER, WARNED], RIGHT]
    assert scanner.ch.value("SELECT count() FROM logs") == 3
    desk.add(V1)
    scanner.to_head(anvil)
    assert desk.rows() == [RIGHT] * 3


def test_a_beacons_upgrades_are_its_proxys(scanner, anvil, desk):
    desk.store(PROXY, slot("beacon"), BEACON)
    desk.store(BEACON, "0x0", V1)
    anvil.mine(desk.handed(V1))
    desk.upgrade(BEACON)
    desk.store(BEACON, "0x0", V2)
    desk.add(V1)
    assert f"implementation {V2} from block" in scanner.to_head(anvil).stderr
    assert desk.rows() == [RIGHT, RIGHT, [TAKER, WARNED]]


def test_without_old_state_the_implementation_that_no_log_names_came_first(scanner, anvil, desk):
    def no_archive(method, params, result):
        if method in ("eth_getCode", "eth_getStorageAt", "eth_call"):
            raise Refuse("missing trie node", -32000)
        return result

    desk.upgrade()
    desk.add(V2)
    desk.add(V1)
    with Provider(anvil, no_archive) as provider:
        scanner.to_head(provider)
    assert desk.rows() == [RIGHT] * 2
    assert scanner.status().returncode == 0
