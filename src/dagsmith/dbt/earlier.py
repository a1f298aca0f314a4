"""Estimates the manifest of a git revision for `diff`, since `target/` is seldom committed.

It is today's manifest with the revision's model files. Settings and tests in YAML stay as they are today.
"""

import hashlib
import os
import re
from pathlib import Path

from msgspec.structs import replace

from dagsmith.dbt.manifest import DependsOn, Manifest, Node
from dagsmith.diagnostics import Report
from dagsmith.syntax.files import Files, is_yaml, relative

_REFERENCE = r"""\b(?:ref\s*\(|source\s*\(\s*['"](\w+)['"]\s*,)\s*['"](\w+)['"]\s*\)"""


def earlier_manifest(manifest: Manifest, project: Path, then: Files, now: Files) -> Manifest:
    root = manifest.metadata.project_name
    own = {id: each for id, each in manifest.nodes.items() if each.package_name == root}
    own = {id: each for id, each in own.items() if not is_yaml(Path(each.original_file_path))}
    nodes = {id: each for id, each in manifest.nodes.items() if id not in own}
    nodes |= {id: each for id, each in own.items() if then.is_file(project / each.original_file_path)}
    models = [each for each in own.values() if each.resource_type == "model"]
    for folder in sorted({each.original_file_path.partition("/")[0] for each in models}):
        for path in then.walk(project / folder, Report()):
            if path.suffix == ".sql" and not now.is_file(path):
                id = f"model.{root}.{path.stem}"
                nodes[id] = own[id] = _removed(id, relative(path, project), then.read_bytes(path), models)
    ids = {(each.source_name, each.name): id for id, each in (nodes | manifest.sources).items() if not each.is_test}
    for id, node in ((id, each) for id, each in own.items() if id in nodes):
        path = project / node.original_file_path
        if (old := then.read_bytes(path)) != (now.is_file(path) and now.read_bytes(path)):
            is_seed = node.resource_type == "seed"
            code = hashlib.sha256(old.strip()).hexdigest() if is_seed else old.decode(errors="replace").strip()
            parents = [ids[each] for each in re.findall(_REFERENCE, code) if ids.get(each, id) != id]
            nodes[id] = replace(node, raw_code=code, depends_on=DependsOn(parents))
    gone = manifest.nodes.keys() - nodes.keys()
    return replace(manifest, nodes={id: n for id, n in nodes.items() if not n.is_test or gone.isdisjoint(n.parents)})


def _removed(id: str, path: str, code: bytes, models: list[Node]) -> Node:
    """Return a model that was moved since, or else one with the settings of its nearest neighbour."""
    like = max(models, key=lambda n: (n.unique_id == id, len(os.path.commonpath([n.original_file_path, path]))))
    name, fqn = Path(path).stem, [like.package_name, *Path(path).with_suffix("").parts[1:]]
    if like.unique_id != id:  # the neighbour's table is not this model's
        own = dict(re.findall(r"""\b(alias|schema)\s*=\s*['"](\w+)""", code.decode(errors="replace")))
        like = replace(like, alias=own.get("alias"), schema=own.get("schema", like.schema), relation_name="")
    return replace(like, unique_id=id, name=name, fqn=fqn, original_file_path=path, version=None)
