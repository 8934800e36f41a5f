"""Lowers a tensor.from_elements of several elements to one flow.tensor.store for each."""

import re


def lower_from_elements(text: str) -> str:
    def stores(op: re.Match[str]) -> str:
        result, elements, kind = op[1], op[2].split(", "), op[3]
        stem = f"%stored_{result[1:]}"
        values = [*(f"{stem}_{n}" for n in range(len(elements))), result]
        lines = [f"{values[0]} = tensor.empty() : {kind}"]
        for n, element in enumerate(elements):
            lines.append(f"{stem}_at{n} = arith.constant {n} : index")
            lines.append(f"{values[n + 1]} = flow.tensor.store {element}, {values[n]}[{stem}_at{n}] : {kind}")
        return "\n".join(f"    {line}" for line in lines)

    # Four spaces: the op stands in a function's own body.
    return re.sub(r"(?m)^    (%\w+) = tensor\.from_elements (.+, .+) : (tensor<\d+x\w+>)$", stores, text)


PASSES.append(lower_from_elements)  # noqa: F821
