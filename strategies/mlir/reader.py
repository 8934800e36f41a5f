"""Reads MLIR's generic form."""

import mmap
import re
from dataclasses import replace
from pathlib import Path
from sys import intern

from strategies.base import ReadError, TooLarge
from strategies.mlir import syntax
from strategies.mlir.ir import Attrs, Block, Module, Op, Region, Resource, Value, fresh_id
from strategies.mlir.syntax import STRING

MAX_DEPTH = 100
BLOB_BYTES = 1024

_NAME = r"[\w$.-]+"
_SPACE = re.compile(r"(?:\s++|//[^\n]*+)*+")
_ALIAS = re.compile(rf"([#!]{_NAME})\s*=\s*")
_RESULTS = re.compile(rf"(%[^=\"\n]*+)=\s*|(?={STRING})")
_RESULT = re.compile(rf"\s*(%{_NAME})\s*(?::\s*([0-9]{{1,6}})\s*)?")
_HEAD = re.compile(rf"({STRING})\s*\(([^()]*)\)\s*(?:\[([^\]]*)\])?")
_USE = re.compile(rf"\s*(%{_NAME})(?:#([0-9]{{1,6}}))?\s*")
_LABEL = re.compile(rf"\s*(\^{_NAME})\s*")
_ARGUMENT = re.compile(rf"(%{_NAME})\s*:\s*")
_ATTRIBUTE = re.compile(rf"({STRING}|[\w$.]+)\s*(?:=\s*(.+))?", re.DOTALL)
_TYPE_NAME = re.compile(r"!?[\w$.-]+")
_KEY = re.compile(rf"({STRING}|[\w$.-]+)\s*:\s*")


def read(path: Path) -> Module:
    """The file stays mapped, and its weights are never loaded."""
    if not path.stat().st_size:
        return Module(())
    with path.open("rb") as file:
        return parse(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def parse(data: bytes | mmap.mmap) -> Module:
    view, pieces, blobs, done, position = memoryview(data), [], list[memoryview](), 0, 0
    while (start := data.find(b'"0x', position)) >= 0 and (end := data.find(b'"', start + 1)) >= 0:
        position = start + 3
        if end - start > BLOB_BYTES and data[position : position + BLOB_BYTES - 3].isalnum():
            pieces += [_decoded(view[done:position]), f"\0{len(blobs)}\0"]
            blobs.append(view[position:end])
            done = position = end
    reader = _Reader("".join([*pieces, _decoded(view[done:])]).removeprefix("\ufeff"))
    try:
        return replace(reader.module(), blobs=blobs)
    except ReadError as error:
        raise type(error)(f"line {reader.text.count(chr(10), 0, reader.at) + 1}: {error}") from None


def _decoded(view: memoryview) -> str:
    text = str(view, "utf-8", "surrogateescape")
    if "\0" in text:
        raise ReadError("the file is not text")
    return text


class _Scope:
    def __init__(self) -> None:
        self.values: dict[tuple[str, int], int] = {}
        self.awaited: dict[tuple[str, int], int] = {}  # used before their definition
        self.labels: dict[str, int] = {}


class _Reader:
    def __init__(self, text: str) -> None:
        self.text, self.at, self.ops_read = text, 0, 0
        self.scopes = [_Scope()]
        self.merged: dict[int, int] = {}  # one awaited value, met in two regions
        self.signatures: dict[str, tuple[list[str], list[str]]] = {}

    def module(self) -> Module:
        ops, aliases, resources = [], [], list[Resource]()
        while self.peek():
            if self.take("{-#"):
                resources += self.resources()
            elif alias := self.match(_ALIAS):
                aliases.append((alias[1], self.until("\n").strip()))
            else:
                ops.append(self.op())
        if self.scopes[0].awaited:
            raise ReadError(f"{next(iter(self.scopes[0].awaited))[0]} is never defined")
        if self.scopes[0].labels:
            raise ReadError("a branch stands outside all regions")
        module = Module(tuple(ops), tuple(aliases), tuple(resources))
        return module.rewritten(self.unified) if self.merged else module

    def op(self) -> Op:
        results, head = self.match(_RESULTS), self.match(_HEAD)
        if not results or not head:
            raise ReadError("expected an op in generic form")
        self.ops_read = origin = self.ops_read + 1
        labels = self.items(_LABEL, head[3])
        successors = tuple(self.scopes[-1].labels.setdefault(label[1], fresh_id()) for label in labels)
        properties = self.properties() if self.peek() == "<" else ()
        regions = self.regions() if self.peek() == "(" else ()
        attributes = self.dictionary(self.group()) if self.peek() == "{" else ()
        self.expect(":")
        operand_types, result_types = self.signature()
        uses = [(use[1], int(use[2] or 0)) for use in self.items(_USE, head[2])]
        names = [(m[1], n) for m in self.items(_RESULT, results[1]) for n in range(int(m[2] or 1))]
        if (len(uses), len(names) or len(result_types)) != (len(operand_types), len(result_types)):
            raise ReadError(f"the type of {head[1]} does not fit its operands and results")
        operands = tuple(Value(self.use(key), type) for key, type in zip(uses, operand_types, strict=True))
        ids = [self.define(name) for name in names] or [fresh_id() for _ in result_types]
        return Op(
            intern(head[1][1:-1]),
            tuple(map(Value, ids, result_types)),
            operands,
            properties,
            attributes,
            regions,
            successors,
            self.location(),
            origin,
        )

    def regions(self) -> tuple[Region, ...]:
        self.expect("(")
        regions = [self.region()]
        while self.take(","):
            regions.append(self.region())
        self.expect(")")
        return tuple(regions)

    def region(self) -> Region:
        if len(self.scopes) > MAX_DEPTH:
            raise TooLarge(f"regions are nested more than {MAX_DEPTH} deep")
        self.expect("{")
        self.scopes.append(scope := _Scope())
        blocks = []
        while not self.take("}"):
            blocks.append(self.block())
        self.scopes.pop()
        ids = {block.id for block in blocks}
        if len(ids) < len(blocks) or not ids.issuperset(scope.labels.values()):
            raise ReadError("a block is missing, or defined twice")
        outer = self.scopes[-1].awaited
        for key, id in scope.awaited.items():
            if outer.setdefault(key, id) != id:
                self.merged[id] = outer[key]
        return tuple(blocks)

    def block(self) -> Block:
        id, args, locations, ops = fresh_id(), [], [], []
        if label := self.match(_LABEL):
            id = self.scopes[-1].labels.setdefault(label[1], id)
            if self.take("("):
                while argument := self.match(_ARGUMENT):
                    args.append(Value(self.define((argument[1], 0)), self.type()))
                    if location := self.location():
                        locations.append((args[-1].id, location))
                    self.take(",")
                self.expect(")")
            self.expect(":")
        elif self.peek() == "^":
            raise ReadError("expected a block's name")
        while self.peek() not in ("}", "^"):
            ops.append(self.op())
        return Block(tuple(args), tuple(ops), tuple(locations), id)

    def use(self, key: tuple[str, int]) -> int:
        for scope in reversed(self.scopes):
            if key in scope.values:
                return scope.values[key]
        return self.scopes[-1].awaited.setdefault(key, fresh_id())

    def define(self, key: tuple[str, int]) -> int:
        scope = self.scopes[-1]
        if key in scope.values:
            raise ReadError(f"{key[0]} is defined twice")
        scope.values[key] = scope.awaited.pop(key, 0) or fresh_id()
        return scope.values[key]

    def unified(self, op: Op) -> Op:
        def final(id: int) -> int:
            return final(self.merged[id]) if id in self.merged else id

        return replace(op, operands=tuple(Value(final(value.id), value.type) for value in op.operands))

    def signature(self) -> tuple[list[str], list[str]]:
        if self.peek() != "(":
            raise ReadError("expected a function type")
        # Most ops repeat the types of an earlier one, and end their line with them.
        end = self.text.find("\n", self.at, self.at + 400)
        line = self.text[self.at : end] if end >= 0 else ""
        if line in self.signatures:
            self.at = end
            return self.signatures[line]
        inputs = self.types()
        self.expect("->")
        signature = inputs, self.types() if self.peek() == "(" else [self.type()]
        if self.at == end:
            self.signatures[line] = signature
        return signature

    def types(self) -> list[str]:
        self.expect("(")
        found = [] if self.peek() == ")" else [self.type()]
        while found and self.take(","):
            found.append(self.type())
        self.expect(")")
        return found

    def type(self) -> str:
        self.peek()
        start = self.at
        if self.peek() == "(":
            self.group()
            self.expect("->")
            if self.peek() == "(":
                self.group()
                return self.text[start : self.at]
        if not self.match(_TYPE_NAME):
            raise ReadError("expected a type")
        if self.text.startswith("<", self.at):
            self.group()
        return intern(self.text[start : self.at])

    def location(self) -> str:
        if self.peek() == "l" and self.take("loc") and self.peek() == "(":
            return f"loc({self.group()})"
        return ""

    def properties(self) -> Attrs:
        text = self.group().strip()
        return self.dictionary(text[1:-1]) if text.startswith("{") else (("", text),)

    def dictionary(self, text: str) -> Attrs:
        entries = [_ATTRIBUTE.fullmatch(item) for item in syntax.split(text)]
        if not all(entries):
            raise ReadError("expected an attribute")
        return tuple((intern(entry[1]), entry[2] or "") for entry in entries if entry)

    def resources(self) -> list[Resource]:
        found = []
        while section := self.match(_KEY):
            self.expect("{")
            while group := self.match(_KEY):
                self.expect("{")
                while key := self.match(_KEY):
                    found.append(Resource(section[1], group[1], key[1], self.until(",").strip()))
                    self.take(",")
                self.expect("}")
                self.take(",")
            self.expect("}")
            self.take(",")
        self.expect("#-}")
        return found

    def items(self, pattern: re.Pattern[str], text: str | None) -> list[re.Match[str]]:
        matches = [pattern.fullmatch(item) for item in text.split(",")] if text and text.strip() else []
        if not all(matches):
            raise ReadError(f"can't read '{(text or '')[:40]}'")
        return [match for match in matches if match]

    def peek(self) -> str:
        space = _SPACE.match(self.text, self.at)
        assert space
        self.at = space.end()
        return self.text[self.at : self.at + 1]

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        self.peek()
        if found := pattern.match(self.text, self.at):
            self.at = found.end()
        return found

    def take(self, word: str) -> bool:
        self.peek()
        if found := self.text.startswith(word, self.at):
            self.at += len(word)
        return found

    def expect(self, word: str) -> None:
        if not self.take(word):
            raise ReadError(f"expected '{word}'")

    def group(self) -> str:
        """What stands between the bracket here and its partner."""
        start, self.at = self.at, syntax.end_of_group(self.text, self.at)
        return self.text[start + 1 : self.at - 1]

    def until(self, stops: str) -> str:
        start, self.at = self.at, syntax.end_of(self.text, self.at, stops)
        if start == self.at:
            raise ReadError("expected a value")
        return self.text[start : self.at]
