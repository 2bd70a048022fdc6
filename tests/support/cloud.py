"""Declares the bundles of `make cloud` to a local server, from their JSON alone."""

import json
import os
import platform
import re
import zipfile
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
# What Cloud uses itself. The other keys are those of a server's XML, in another letter case.
NOT_IN_XML = {"functionName", "runtime", "arguments", "memoryLimitMib"}


def bundles() -> Path:
    return Path(os.environ.get("EVM_DECODE_CLOUD", Path(__file__).parents[2] / "dist" / "cloud"))


def declare(udfs: Path) -> str:
    """Unpacks the bundles into the engine's folder of UDFs, and returns the SQL to run."""
    functions = Element("functions")
    for file in bundles().glob("*.json"):
        definition = json.loads(file.read_text())
        name = definition["functionName"]
        with zipfile.ZipFile(file.with_suffix(".zip")) as bundle:
            bundle.extractall(udfs / name)
        command = f"{name}/{ARCHITECTURE}/main"
        (udfs / command).chmod(0o755)
        function = SubElement(functions, "function")
        settings = {key: value for key, value in definition.items() if key not in NOT_IN_XML}
        for key, value in {"name": name, "command": command, **settings}.items():
            text = value if isinstance(value, str) else json.dumps(value)
            SubElement(function, re.sub("([A-Z])", r"_\1", key).lower()).text = text
        for argument in definition["arguments"]:
            element = SubElement(function, "argument")
            for key, text in argument.items():
                SubElement(element, key).text = text
    script = (bundles() / "functions.sql").read_text()
    ElementTree(functions).write(udfs / "cloud_function.xml")
    return script
