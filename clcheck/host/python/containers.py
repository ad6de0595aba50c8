"""Lists, tuples and dictionaries, and the built-in functions that work on them."""

from collections.abc import Iterable

from clcheck.host.python.calls import Call, function, method
from clcheck.host.python.state import State
from clcheck.host.python.strings import String, is_constant, key_of, known_text, plain
from clcheck.host.python.values import (
    MISSING,
    Array,
    Dict,
    Entries,
    Instance,
    Item,
    Items,
    Kernel,
    List,
    Unknown,
    Value,
    gap,
    number_of,
    tuple_of,
)

MOST_ITEMS = 256
_MOST_STEPS = 16  # a longer `range` is not gone through one by one


def items_of(value: Value) -> list[Item]:
    """What iterating over a value gives."""
    if isinstance(value, List):
        return list(value.items)
    if isinstance(value, Dict):
        return _viewed(value, (Item(key) for key, _ in value.entries.known.values()))
    if isinstance(value, Instance) and value.cls.fields:
        return [Item(value.cell.get(name, Unknown(name))) for name in value.cls.fields]
    if isinstance(value, Unknown) and isinstance(length := value.cell.get(len), int):
        return [Item(element(value, at)) for at in range(length)]
    if isinstance(value, String) and any(segment.file for segment in value.segments):
        return lines_of(value)
    return [gap()]


def lines_of(text: String) -> list[Item]:
    """Those of a file. The host may then leave some out."""
    files = (s._replace(file=s.file._replace(edited=True)) if s.file else s for s in text.segments)
    return [gap(String(files))]


def _viewed(table: Dict, items: Iterable[Item]) -> list[Item]:
    return list(items) if table.entries.others is MISSING else [gap()]


def values_of(value: Value) -> list[Value] | None:
    return List(items_of(value)).values()


def element(value: Unknown, index: int) -> Value:
    length = value.cell.get(len)
    index += length if index < 0 and isinstance(length, int) else 0
    return value.part(("item", index), f"{value.name}[{index}]")


def subscript(container: Value, index: Value) -> Value:
    key = key_of(index)
    if isinstance(container, Dict):
        return lookup(container, index)
    if isinstance(container, Unknown) and not isinstance(key, int):
        part = container.part(("item", key), f"{container.name}[{known_text(index) or '...'}]")
        if isinstance(part, Unknown) and isinstance(key, str):
            part.member = part.member or key
        return part
    if isinstance(container, Unknown) and isinstance(key, int):
        return element(container, key)
    if isinstance(key, int):
        items = items_of(container)
        before = items[: key + 1] if key >= 0 else items[key:]
        if -len(items) <= key < len(items) and not any(item.many for item in before):
            return items[key].value
        if len(items) == 1 and isinstance(each := items[0].value, Kernel):
            return named(each, Unknown())
    return Unknown()


def sliced(container: Value, bounds: list[Value]) -> Value:
    numbers = [None if bound is None else number_of(bound) for bound in bounds]
    known = [n if isinstance(n, int) else None for n in numbers]
    if (
        any(b is not None and n is None for b, n in zip(bounds, known, strict=True))
        or known[2] == 0
    ):
        return Unknown()
    if isinstance(container, String) and container.known and known[2] is None:
        return String(container.part(*slice(*known).indices(len(container.value))[:2]))
    items = items_of(container)
    if known[:2] == [None, None] and isinstance(container, List) and known[2] in (None, 1, -1):
        return List(items[:: known[2]], is_tuple=container.is_tuple)
    if any(item.many for item in items):
        return Unknown()
    return List(items[slice(*known)], is_tuple=getattr(container, "is_tuple", True))


def lookup(table: Dict, index: Value, default: Value = MISSING) -> Value:
    known, others = table.entries
    key = key_of(index)
    if key in known:
        return known[key][1].value
    if isinstance(others, Kernel) and others.name is None:
        return named(others, index)
    if others is MISSING and default is not MISSING and all(map(is_constant, (key, *known))):
        return default
    return Unknown()


def named(each: Kernel, name: Value) -> Kernel:
    """From a table of all of a program's kernels."""
    site = name.segments[0].site if isinstance(name, String) and name.segments else None
    choices = name.choices if isinstance(name, Unknown) else None
    return Kernel(each.program, known_text(name) or "", site, sure=False, choices=choices, era=-1)


def with_entry(entries: Entries, index: Value, item: Item) -> Entries:
    key = key_of(index)
    if isinstance(item.value, Kernel) and item.value.name is None:
        return entries._replace(others=item.value)
    if isinstance(key, str) and item.site:  # a table of arguments has the better names
        item = item._replace(site=item.site._replace(label=key))
    if len(entries.known) > MOST_ITEMS:
        return Entries({}, Unknown())
    if is_constant(key) or key in entries.known:
        return entries._replace(known=entries.known | {key: (index, item)})
    # It may be any of the keys that are there, or a new one.
    kept = {k: pair for k, pair in entries.known.items() if isinstance(pair[1].value, Kernel)}
    return Entries(kept | {key: (index, item)}, Unknown())


def store(state: State, container: Value, index: Value, item: Item) -> None:
    key = key_of(index)
    if isinstance(container, Dict):
        state.set(container.cell, "entries", with_entry(container.entries, index, item))
    elif isinstance(container, Unknown):
        state.set(container.cell, ("item", key), item.value)
    elif isinstance(container, List):
        items = list(container.items)
        if container.values() is None or isinstance(index, slice):
            items = [gap()]
        elif isinstance(key, int) and -len(items) <= key < len(items):
            items[key] = item
        else:
            items = [Item(Unknown()) for _ in items]
        set_items(state, container, items)


def set_items(state: State, sequence: List, items: list[Item]) -> None:
    state.set(sequence.cell, "items", Items(items if len(items) <= MOST_ITEMS else [gap()]))


def updated(entries: Entries, source: Value) -> Entries:
    if isinstance(source, Dict):
        others = entries.others if source.entries.others is MISSING else source.entries.others
        return Entries(entries.known | source.entries.known, others)
    for pair in items_of(source):
        parts = items_of(pair.value)
        if len(parts) != 2 or any(part.many for part in parts):
            return Entries({}, Unknown())
        entries = with_entry(entries, parts[0].value, parts[1])
        if pair.many and entries.others is MISSING:
            entries = entries._replace(others=Unknown())
    return entries


@function("builtins", "dict")
@function("collections", "OrderedDict")
def _dict(call: Call) -> Value:
    return Dict(_given(call, Entries({})))


def _given(call: Call, entries: Entries) -> Entries:
    entries = updated(entries, call.get(0)) if call.items else entries
    for name, item in call.keywords.items():
        entries = with_entry(entries, plain(name), item)
    return Entries({}, Unknown()) if call.more_keywords else entries


@method(Dict, "update")
def _update(call: Call, table: Dict) -> Value:
    call.session.state.set(table.cell, "entries", _given(call, table.entries))
    return None


@method(Dict, "get")
def _get(call: Call, table: Dict) -> Value:
    return lookup(table, call.get(0), call.get(1, "default", None))


@method(Dict, "copy")
def _copy_table(call: Call, table: Dict) -> Value:
    return Dict(table.entries)


@method(Dict, "keys")
def _keys(call: Call, table: Dict) -> Value:
    return List(items_of(table))


@method(Dict, "values")
def _values(call: Call, table: Dict) -> Value:
    return List(_viewed(table, (item for _, item in table.entries.known.values())))


@method(Dict, "items")
def _items(call: Call, table: Dict) -> Value:
    pairs = (List([Item(key), item], is_tuple=True) for key, item in table.entries.known.values())
    return List(_viewed(table, map(Item, pairs)))


@method(Dict, "pop")
def _pop_entry(call: Call, table: Dict) -> Value:
    value, key = _get(call, table), key_of(call.get(0))
    known = {k: pair for k, pair in table.entries.known.items() if k != key}
    others = table.entries.others if is_constant(key) else Unknown()
    call.session.state.set(table.cell, "entries", Entries(known, others))
    return value


@method(List, "append")
def _append(call: Call, sequence: List) -> Value:
    set_items(call.session.state, sequence, [*sequence.items, *call.items[:1]])
    return None


@method(List, "extend")
def _extend(call: Call, sequence: List) -> Value:
    set_items(call.session.state, sequence, [*sequence.items, *items_of(call.get(0))])
    return None


@method(List, "insert")
def _insert(call: Call, sequence: List) -> Value:
    at, item, items = call.get(0), call.item(1), list(sequence.items)
    if not (isinstance(at, int) and item and sequence.values() is not None):
        return MISSING
    set_items(call.session.state, sequence, [*items[:at], item, *items[at:]])
    return None


@method(List, "copy")
def _copy_list(call: Call, sequence: List) -> Value:
    return List(sequence.items)


@method(List, "index", "count")
def _look_into(call: Call, sequence: List) -> Value:
    return Unknown(is_int=True)


@function("builtins", "list", "iter")
def _list(call: Call) -> Value:
    return List(items_of(call.get(0)) if call.items else ())


@function("builtins", "tuple")
def _tuple(call: Call) -> Value:
    return List(items_of(call.get(0)) if call.items else (), is_tuple=True)


@function("builtins", "reversed")
def _reversed(call: Call) -> Value:
    return List(items_of(call.get(0))[::-1])


@function("builtins", "len")
def length(call: Call) -> Value:
    value = call.get(0)
    if isinstance(value, Array):
        return subscript(value.shape, 0)
    if (values := values_of(value)) is not None:
        return len(values)
    if isinstance(value, Unknown):
        size = value.part("len", f"len({value.name})")
        if isinstance(size, Unknown):
            size.is_int = True
        return size
    return len(value.value) if isinstance(value, String) and value.known else Unknown(is_int=True)


@function("builtins", "range", "xrange")
def _range(call: Call) -> Value:
    bounds = [n for value in call.values() if isinstance(n := number_of(value), int)]
    if 1 <= len(bounds) == len(call.items) <= 3 and bounds[2:] != [0]:
        if not range(*bounds)[_MOST_STEPS:]:
            return tuple_of(range(*bounds))
    return List([gap(Unknown(is_int=True))])


@function("builtins", "zip")
def _zip(call: Call) -> Value:
    columns = [items_of(item.value) for item in call.items]
    if any(item.many for column in (call.items, *columns) for item in column):
        return List([gap()])
    return List(Item(List(row, is_tuple=True)) for row in zip(*columns, strict=False))


@function("builtins", "enumerate")
def _enumerate(call: Call) -> Value:
    items, start = items_of(call.get(0)), call.get(1, "start", 0)
    if not isinstance(start, int) or any(item.many for item in items):
        return List([gap()])
    return List(Item(List([Item(n), item], is_tuple=True)) for n, item in enumerate(items, start))


@function("copy", "copy", "deepcopy")
def _copy(call: Call) -> Value:
    value = call.get(0)
    if isinstance(value, List):
        return List(value.items, is_tuple=value.is_tuple)
    return Dict(value.entries) if isinstance(value, Dict) else MISSING
