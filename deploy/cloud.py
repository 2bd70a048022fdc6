"""Writes what ClickHouse Cloud needs: the bundle, its definition, the SQL and the upload steps.

Cloud gets one executable function, which `src/cloud.rs` answers. Each function that a server
would have in its XML becomes a SQL function of the same name on top of it.
"""

import argparse
import json
import shutil
import subprocess
import zipfile
from pathlib import Path
from xml.etree import ElementTree

HERE = Path(__file__).resolve().parent
SERVER_CONFIG = HERE.parent / "udf_config" / "evm_decode_function.xml"

# Stored views call this function for ever, so its name and its arguments cannot change.
NAME = "evm_decode_udf"
SLOTS = [f"argument{number}" for number in range(1, 7)]

# docs/cloud.md gives the reasons for these figures.
DEFINITION = {
    "functionName": NAME,
    "runtime": "native",
    "type": "executable_pool",
    "arguments": [{"name": name, "type": "String"} for name in ["job", *SLOTS]],
    "returnType": "String",
    "returnName": "result",
    "format": "Native",
    "poolSize": 16,
    "commandReadTimeout": 120_000,
    "commandWriteTimeout": 120_000,
    "maxCommandExecutionTime": 120,
    "memoryLimitMib": 1024,
    "deterministic": True,
}


def stand_in(function: ElementTree.Element) -> str:
    """The SQL function that takes the place of one executable function of a server."""
    name = function.findtext("name", "")
    parameters, slots, lengths = [], [], []
    for argument in function.iter("argument"):
        parameter = argument.findtext("name", "")
        parameters.append(parameter)
        if argument.findtext("type", "").startswith("Array"):
            topics = f"CAST({parameter} AS {argument.findtext('type')})"
            slots.append(f"arrayStringConcat({topics})")
            lengths.append(f"toString(arrayMap(_evm_topic -> length(_evm_topic), {topics}))")
        else:
            slots.append(f"ifNull({parameter}, '')")
    slots += lengths
    if len(slots) > len(SLOTS):
        raise SystemExit(f"{name} has more arguments than {NAME} can carry")
    slots += ["''"] * (len(SLOTS) - len(slots))
    return f"""CREATE OR REPLACE FUNCTION {name} AS ({", ".join(parameters)}) ->
    tupleElement(CAST({NAME}('{name.removeprefix("_")}',
        {", ".join(slots)})
        AS Tuple({function.findtext("return_type")})), 1);
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="the folder to write into")
    parser.add_argument("--cli", type=Path, required=True, help="an evm-decode that runs here")
    parser.add_argument("--amd64", type=Path, help="the Cloud program for x86-64")
    parser.add_argument("--arm64", type=Path, help="the Cloud program for arm64")
    args = parser.parse_args()

    stand_ins = map(stand_in, ElementTree.parse(SERVER_CONFIG).iter("function"))
    functions = subprocess.check_output([args.cli, "sql", "functions"], text=True)
    args.out.mkdir(parents=True, exist_ok=True)
    (args.out / "functions.sql").write_text("\n".join([*stand_ins, functions]))
    (args.out / f"{NAME}.json").write_text(json.dumps(DEFINITION, indent=2) + "\n")
    for steps in ("upload.sh", "main.tf"):
        shutil.copy(HERE / steps, args.out)
    with zipfile.ZipFile(args.out / f"{NAME}.zip", "w") as bundle:
        for architecture in ("amd64", "arm64"):
            if program := getattr(args, architecture):
                # With no date of its own, so that Terraform sees no change in an equal program.
                entry = zipfile.ZipInfo(f"{architecture}/main")
                entry.external_attr = 0o100755 << 16
                bundle.writestr(entry, program.read_bytes(), zipfile.ZIP_DEFLATED)


if __name__ == "__main__":
    main()
