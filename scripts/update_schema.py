"""Renew edgerun/formats/tflite/generated.py from the installed LiteRT: python -m scripts.update_schema

LiteRT's wheel has flatc's output for its own schema, but not the schema. This keeps the readers and builders of that
output. It drops flatc's object API and the deprecated aliases, which edgerun does not use and which are slow to import.
"""

import ast
from importlib.metadata import version
from pathlib import Path

from ai_edge_litert import schema_py_generated

HEADER = """\
# flatc's output for the TFLite schema, as LiteRT {version} has it. Do not edit it: run scripts/update_schema.py.
# The schema is copyright the TensorFlow Authors, under the Apache License 2.0 (see LICENSE beside this file).
import flatbuffers

"""


def is_used(name: str, class_name: str = "") -> bool:
    if class_name:
        return name != f"GetRootAs{class_name}" and not name.endswith(("IsNone", "BufferHasIdentifier"))
    return not name.endswith(("Creator", "Vector"))


def main() -> None:
    kept: list[ast.stmt] = []
    for statement in ast.parse(Path(schema_py_generated.__file__).read_text()).body:
        if isinstance(statement, ast.FunctionDef) and is_used(statement.name):
            kept.append(statement)
        elif isinstance(statement, ast.ClassDef) and not statement.name.endswith("T"):
            statement.body = [
                part
                for part in statement.body
                if not isinstance(part, ast.FunctionDef) or is_used(part.name, statement.name)
            ]
            kept.append(statement)
    text = HEADER.format(version=version("ai-edge-litert")) + ast.unparse(ast.Module(kept, []))
    (Path(__file__).parents[1] / "edgerun/formats/tflite/generated.py").write_text(text + "\n")


if __name__ == "__main__":
    main()
