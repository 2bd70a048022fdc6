"""The files of `make cloud`, and the function in them. `make test-cloud` runs these."""

import json
import os
import re
import stat
import subprocess
import zipfile

import pytest

from chain import calldata
from tests.support import cloud
from tests.support.clickhouse import literal, udf_processes

# From UdfCreateRequest in Cloud's OpenAPI schema, and from clickhousectl for the last two.
REQUIRED = {"functionName", "runtime", "type", "arguments", "returnType"}
LIMITS = {"poolSize", "commandReadTimeout", "commandWriteTimeout", "maxCommandExecutionTime"}
OPTIONAL = {"returnName", "format", "memoryLimitMib", "deterministic"}


@pytest.fixture(autouse=True)
def on_cloud(request):
    if request.config.option.wire != "cloud":
        pytest.skip("`make test-cloud` runs this")


@pytest.fixture
def definition():
    [file] = cloud.bundles().glob("*.json")
    return json.loads(file.read_text())


def test_the_definition_keeps_to_what_cloud_is_known_to_take(definition):
    assert set(definition) == REQUIRED | LIMITS | OPTIONAL
    arguments = definition["arguments"]
    names = [definition["functionName"], definition["returnName"], *(a["name"] for a in arguments)]
    assert all(re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) for name in names)
    assert {definition["returnType"], *(a["type"] for a in arguments)} == {"String"}
    assert (definition["runtime"], definition["format"]) == ("native", "Native")
    assert all(definition[key] > 0 for key in LIMITS)


def test_the_bundle_holds_two_programs(definition):
    with zipfile.ZipFile(cloud.bundles() / f"{definition['functionName']}.zip") as bundle:
        modes = {file.filename: stat.filemode(file.external_attr >> 16) for file in bundle.filelist}
    assert modes == {"amd64/main": "-rwxr-xr-x", "arm64/main": "-rwxr-xr-x"}


def test_the_upload_steps_name_what_is_there(definition, tmp_path):
    terraform = (cloud.bundles() / "main.tf").read_text()
    assert set(re.findall(r"local\.udf\.(\w+)", terraform)) <= set(definition)
    (tmp_path / "clickhousectl").write_text('#!/bin/sh\necho "$@"\n')
    (tmp_path / "clickhousectl").chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    steps = [["create"], ["upgrade"], ["status"], ["attach", "service"]]
    upload = cloud.bundles() / "upload.sh"
    commands = [subprocess.check_output([upload, *step], env=path, text=True) for step in steps]
    assert commands[-1] == f"cloud udf attach {definition['functionName']} service --wake\n"
    files = re.findall(r"\w+\.(?:zip|json)\b", terraform + "".join(commands))
    assert len(files) == 6 and all((cloud.bundles() / file).exists() for file in files)


def test_one_program_with_no_arguments_answers_everything(ch):
    ch.run("SELECT evm_decode_call('', ''), evm_inspect_log([], '', ''), evm_decode_revert('', '')")
    assert {arguments.strip() for _, arguments in udf_processes(ch.udfs)} == {""}


def test_any_text_survives_the_literal(ch):
    text = "".join(map(chr, range(1, 128))) + "\\'\\\\''\\N\\x41')),('é\U0001f600\\"
    abi = json.dumps([{"name": "f", "inputs": [{"name": "a'\\", "type": "string"}]}])
    call = literal(calldata("f(string)", text))
    assert ch.value(f"SELECT evm_decode_call({call}, {literal(abi)})") == {"a'\\": text}
    every_byte = literal(bytes(range(256)))
    echoed = f"_evm_abi_index('event', materialize({every_byte}))"
    assert ch.value(f"SELECT countIf({echoed} = [{every_byte}]) FROM numbers(2)") == 2


def test_raw_topics_keep_their_bounds(ch):
    topics = "arrayMap(n -> repeat(char(n), 32), [number, 44, 0, 93])"
    abi = f"'event E({', '.join(['bytes32 indexed'] * 4)}) anonymous'"
    rows = ch.rows(f"SELECT mapValues(evm_decode_log({topics}, '', {abi})) FROM numbers(256)")
    assert rows == [[["0x" + f"{n:02x}" * 32 for n in (first, 44, 0, 93)]] for first in range(256)]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("'evm_newer', '', '', '', ''", 'no function "evm_newer'),
        ("'evm_decode_log', 'short', '', '', '[32]'", "stated lengths"),
        (f"'evm_decode_log', 'short', '', '', '[{'9' * 30},1]'", "stated lengths"),
    ],
)
def test_a_wrong_call_fails_only_its_query(ch, arguments, cause):
    with pytest.raises(RuntimeError, match=cause):
        ch.value(f"SELECT evm_decode_udf({arguments}, '', '')")
    ch.run("SYSTEM RELOAD FUNCTIONS")
    assert ch.value("SELECT _evm_version('-')['wire']") == "native"
