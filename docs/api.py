"""Write api.md, beside this file, from the docstrings: `python docs/api.py`."""

import inspect
import re
from pathlib import Path

import duckpot as dp

OPERATORS = {
    "__getitem__": "p[key]",
    "__rshift__": "p >> names",
    "__mul__": "p * q",
    "__truediv__": "p / q",
    "__add__": "p + q",
    "__sub__": "p - q",
    "__pow__": "p ** k",
    "__eq__": "p == q",
    "__float__": "float(p)",
}


def entry(title, thing):
    """One list item: how a name is called, and its docstring up to the first example."""
    text = inspect.cleandoc(thing.__doc__ or "").split(">>>")[0].strip()
    if not text:
        raise ValueError(f"{title} has no docstring")
    is_built_by_users = title in ("Pot", "Model", "BayesNet")
    if is_built_by_users or inspect.isroutine(thing) and title not in OPERATORS.values():
        signature = inspect.signature(thing)
        own = [p for p in signature.parameters.values() if p.name != "self"]
        bare = [parameter.replace(annotation=parameter.empty) for parameter in own]
        title += str(inspect.Signature(bare))
    return f"- `{title}`  \n" + re.sub(r"^(?=.)", "  ", text, flags=re.MULTILINE)


def members(cls):
    for name, member in vars(cls).items():
        member = getattr(cls, name) if isinstance(member, classmethod | staticmethod) else member
        is_code = inspect.isroutine(member) or inspect.ismethoddescriptor(member)
        if name in OPERATORS and cls is dp.Pot:
            yield entry(OPERATORS[name], member)
        elif not name.startswith("_") and (is_code or isinstance(member, property)):
            yield entry(f"{cls.__name__}.{name}", member)


def sections(module, prefix):
    things = {name: getattr(module, name) for name in module.__all__}
    classes = {name: thing for name, thing in things.items() if inspect.isclass(thing)}
    yield f"## {prefix}\n\n{inspect.cleandoc(module.__doc__).splitlines()[0]}"
    yield "\n".join(
        entry(name, thing) for name, thing in things.items() if not inspect.ismodule(thing)
    )
    for name, cls in classes.items():
        if listed := "\n".join(members(cls)):
            yield f"### {prefix}.{name}\n\n{listed}"
    for name, thing in things.items():
        if inspect.ismodule(thing):
            yield from sections(thing, f"{prefix}.{name}")


def reference():
    head = "# API reference\n\nWritten from the docstrings by `python docs/api.py`."
    return "\n\n".join([head, *sections(dp, "dp")]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(reference(), encoding="utf-8")
