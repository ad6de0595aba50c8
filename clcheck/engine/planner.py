"""From paths and flags to the programs that a run checks."""

import os
from collections.abc import Iterable

from clcheck.engine.assembly import Assembler
from clcheck.engine.host_search import HostSearch
from clcheck.engine.hosts import Hosts
from clcheck.engine.plan import Part, Plan
from clcheck.errors import ClcheckError
from clcheck.project.discovery import NO_SETTINGS, FileTree, repository_root
from clcheck.project.includes import Includes, file_names
from clcheck.project.kernel_text import has_kernel
from clcheck.project.ownership import Ownership
from clcheck.project.paths import (
    BASELINE_NAME,
    C_SUFFIXES,
    HOST_SUFFIXES,
    KERNEL_SUFFIXES,
    RECORDING_MARK,
    STDIN,
    absolute,
    is_kernel_path,
    missing,
    shown,
)
from clcheck.project.patterns import within
from clcheck.project.planned import Planned
from clcheck.project.policy import Policy, Scope
from clcheck.project.program import Program, Source
from clcheck.project.settings import Entries, Entry, Recipe, Request, Settings, override


def make_plan(paths: list[str], request: Request, texts: dict[str, str] | None = None) -> Plan:
    """`texts` stand in for the files on disk, by path."""
    planner = _Planner(request, texts or {})
    for path in paths:
        planner.add(absolute(path))
    plan = planner.with_recordings(planner.plan(), list(map(absolute, paths)))
    found = plan.programs or plan.policy.embedded or plan.policy.amendments
    if planner.fruitless and not (request.changed or found):
        raise ClcheckError(_nothing_in(planner.fruitless[0]))
    index, count = request.shard
    parts, before = [], 0
    for part in plan.parts:
        parts.append(part._replace(programs=part.programs[(index - 1 - before) % count :: count]))
        before += len(part.programs)
    return plan._replace(parts=parts)


def plan_for_file(path: str, overlay: dict[str, str] | None = None) -> Plan:
    """The plan for a file in an editor. For a header, one program that includes it is enough."""
    planner = _Planner(Request(), overlay or {}, editor=True)
    planner.add(os.path.abspath(path))
    return planner.with_recordings(planner.plan(), [os.path.abspath(path)])


def empty_plan(request: Request) -> Plan:
    """The settings of the working folder's project, for programs that come from elsewhere."""
    tree, here = FileTree(_only_settings(request)), os.getcwd()
    settings = tree.settings(here)
    part = Part(settings, override(settings.selection, request.selection), [])
    ownership = Ownership(tree, [here])
    return Plan([part], Policy(request, [part[:2]], Scope(here), {}, [], ownership, Includes({})))


def plan_for_texts(name: str, texts: dict[str, str], request: Request) -> Plan:
    """One program made of these texts, by path, with nothing taken from the project around it."""
    sources = tuple(Source(path, text) for path, text in texts.items())
    part = Part(NO_SETTINGS, request.selection, [request.recipe.program(name, sources, None)])
    given = {os.path.abspath(path): text for path, text in texts.items()}
    scope = Scope(os.getcwd(), headers=frozenset(given))
    alone = request._replace(use_baseline=False)
    ownership = Ownership(FileTree(NO_SETTINGS), scope.headers)
    return Plan([part], Policy(alone, [part[:2]], scope, texts, [], ownership, Includes(given)))


def _nothing_in(path: str) -> str:
    if not os.path.isdir(path):
        return f"there is no kernel in the strings of {shown(path)}"
    kinds = ", ".join(f"*{suffix}" for suffix in KERNEL_SUFFIXES)
    return (
        f"there is no kernel file ({kinds}) under {shown(path)} that is not ignored or excluded; "
        "name other files, such as those with kernels in their strings, or run `clcheck init`"
    )


class _Found:
    """Files that may be programs, and groups of sources that are, each with its settings."""

    def __init__(self) -> None:
        self.files: dict[str, Settings] = {}
        self.groups: dict[Entry, Settings] = {}

    def sources(self) -> set[str]:
        return {path for entry in self.groups for path in entry.sources}


class _Planner:
    def __init__(self, request: Request, texts: dict[str, str], *, editor: bool = False) -> None:
        self._request = request
        self._editor = editor
        self._named_by_tool = request.force_exclude or request.changed or editor
        self._texts = {absolute(path): text for path, text in texts.items()}
        self._tree = FileTree(_only_settings(request), request.excludes)
        self._includes = Includes(self._texts)
        self._search = HostSearch(
            self._includes, request.excludes, cache=request.cache, editor=editor, jobs=request.jobs
        )
        self._assembler = Assembler(request.recipe, self._includes, self._search.read)
        self._hosts = Hosts(self._search, self._assembler)
        self._met: set[str] = set()  # hosts that nobody named, whose strings are checked too
        self._found = _Found()
        self._folders: list[str] = []
        self._named: dict[str, Settings] = {}
        self._parts: dict[str, Settings] = {}  # named files that other programs may be made of
        self._recordings: dict[str, Settings] = {}  # that are named as paths
        self._plain: set[str] = set()  # headers to be checked by themselves
        self.fruitless: list[str] = []  # paths in which there may be nothing to check

    def add(self, path: str) -> None:
        if os.path.isdir(path):
            return self._add_folder(path)
        if path not in self._texts and not os.path.exists(path):
            if not self._request.changed:
                raise missing(path)
            self._includes.deleted.add(path)  # whatever included it is now broken
        settings = self._settings_for(path)
        if path.endswith(".json") and RECORDING_MARK in self._includes.text(path)[:100]:
            self._recordings[path] = self._tree.settings(os.getcwd())
            return None
        if self._request.changed and _configures(path, settings):
            return self._add_folder(settings.root or _nearest_folder(path))
        self._meet_hosts(path, settings)
        if self._request.changed and _is_never_opencl_c(path):
            if path in self._includes.deleted or not settings.claims(path):
                return None  # if it is a host, it is read as one under a folder would be
        return self._add_file(path, settings)

    def _add_file(self, path: str, settings: Settings) -> None:
        if self._may_be_part(path, settings):
            self._parts[path] = settings
        elif not self._refused(path, settings):
            self._named[path] = settings
            self.fruitless.append(path)

    def _meet_hosts(self, path: str, settings: Settings) -> None:
        """Take as the run's own the hosts under a folder, or a file if it is one."""
        if not (self._request.read_hosts and settings.read_hosts) or _is_stdin(path):
            return
        if os.path.isdir(path):
            self._search.look_around(path, settings)
            # The search heeded the folder's own configuration, but not those further down.
            nested = ((p, self._settings_for(p)) for p in self._search.hosts if within(p, path))
            paths = [p for p, own in nested if own is settings or not self._tree.excluded(p, own)]
        else:
            is_host = self._search.is_host(path)
            if is_host or not _is_never_opencl_c(path):
                self._search.look_around(path, settings)
            paths = [path] if is_host and not self._refused(path, settings) else []
        paths = [host for host in paths if self._settings_for(host).read_hosts]
        self._hosts.own |= dict.fromkeys(paths)

    def _add_counterparts(self) -> None:
        """Add the run's own hosts, for their strings, and the kernel files that they use."""
        joined = self._found.sources()
        for path in (*self._hosts.own, *self._hosts.counterparts()):
            settings = self._settings_for(path)
            if path in self._found.files or path in self._named or path in joined:
                continue
            if path in self._hosts.own or path in self._search.hosts:
                self._found.files[path] = settings
                self._met.update(() if settings.claims(path) else [path])
            elif not self._tree.excluded(path, settings):
                self._add_file(path, settings)

    def plan(self) -> Plan:
        found = self._found
        given = (*self._folders, *self._named, *self._parts)
        given += (os.getcwd(),) * bool(self._recordings)
        self._add_counterparts()
        found.files |= self._named
        if self._parts:
            self._add_users()
        fragments = self._fragments(found)
        owners = [*found.files.values(), *found.groups.values(), *self._parts.values()]
        owners = owners or [self._tree.settings(folder) for folder in self._folders]
        owners += self._recordings.values()
        every = {settings.path: settings for settings in owners} or {None: NO_SETTINGS}
        programs = self._assemble(fragments)
        parts = [
            Part(
                settings,
                override(settings.selection, self._request.selection),
                self._chosen_variants(programs.get(key, []), every.values()),
            )
            for key, settings in every.items()
        ]
        whole = self._request.shard[1] == 1 and not self._editor
        scope = Scope(
            next(iter((*self._folders, *self._named, *self._parts)), os.getcwd()),
            tuple(self._folders) if whole else (),
            frozenset(self._parts) if whole else frozenset(),
            frozenset(fragments) if whole else frozenset(),
            self._idle(fragments, [p for made in programs.values() for p in made]),
        )
        texts = {shown(path): text for path, text in self._texts.items()}
        chosen = [(part.settings, part.selection) for part in parts]
        ownership = Ownership(self._tree, given, by_user=self._editor or not self._named_by_tool)
        followed = {p.sources[-1] for made in programs.values() for p in made if p.certain}
        embedded = [it._replace(followed=it.source in followed) for it in self._assembler.embedded]
        policy = Policy(self._request, chosen, scope, texts, embedded, ownership, self._includes)
        policy.unmatched = self._hosts.unmatched
        return Plan(parts, policy)

    def with_recordings(self, plan: Plan, paths: list[str]) -> Plan:
        configured = (
            file for settings in self._tree.settings_met() for file in settings.recordings
        )
        if recordings := (*self._request.recordings, *self._recordings, *configured):
            from clcheck.engine.recorded import with_recordings

            return with_recordings(plan, recordings, paths)
        return plan

    def _assemble(self, fragments: set[str]) -> dict[str | None, list[Program]]:
        """The programs under each configuration file."""
        made: list[tuple[Settings, Planned]] = []
        for path, settings in sorted(self._found.files.items(), key=lambda item: item[0]):
            if path not in fragments:
                how = {"plain": path in self._plain, "sought": path not in self._met}
                made += ((settings, p) for p in self._assembler.from_file(path, settings, **how))
        for entry, settings in self._found.groups.items():
            made += ((settings, p) for p in self._assembler.from_entry(entry, settings))
        informed = self._hosts.inform([p for _, p in made], report=self._request.shard[0] == 1)
        programs: dict[str | None, list[Program]] = {}
        for (settings, planned), own in zip(made, informed, strict=True):
            heard = own if settings.read_hosts else [planned.program]
            programs.setdefault(settings.path, []).extend(heard)
        return programs

    def _idle(self, fragments: set[str], programs: list[Program]) -> tuple[str, ...]:
        """The paths that the user gave, and that no program came of."""
        if self._named_by_tool or self._request.shard[0] > 1:
            return ()
        used = {os.path.abspath(source.path) for it in programs for source in it.sources}
        used |= fragments | {os.path.abspath(it.span.path) for it in self._assembler.embedded}
        used.update(self._hosts.own)
        return tuple(
            path
            for path in self.fruitless
            if path not in used
            and not (path in self._folders and any(within(file, path) for file in used))
        )

    def _settings_for(self, path: str) -> Settings:
        return self._tree.settings(os.path.dirname(path))

    def _refused(self, path: str, settings: Settings) -> bool:
        """A file that is named is checked even if excluded, unless a tool did the naming."""
        return self._named_by_tool and self._tree.excluded(path, settings)

    def _may_be_part(self, path: str, settings: Settings) -> bool:
        if _is_never_opencl_c(path) or _is_stdin(path):
            return False
        if self._request.changed or self._editor or path in settings.pieces():
            return True
        if settings.claims(path):
            return False
        text = self._includes.text(path)
        return bool(text) and not has_kernel(text)

    def _add_folder(self, folder: str) -> None:
        if folder in self._folders:
            return
        settings = self._tree.settings(folder)
        if self._request.force_exclude and self._tree.excluded(folder, settings, is_folder=True):
            return
        self._folders.append(folder)
        self.fruitless.append(folder)
        self._gather(folder, self._found)
        self._meet_hosts(folder, settings)

    def _gather(self, folder: str, found: _Found) -> None:
        """All under a folder, and all that a configuration file under it speaks of."""
        found.files.update(self._tree.walk(folder))
        for settings in self._tree.settings_met():
            if not settings.root:
                continue
            whole = within(settings.root, folder)
            for entry in settings.entries:
                wanted = (path for path in entry.sources if whole or within(path, folder))
                if any(not self._tree.excluded(path, settings) for path in wanted):
                    found.groups[entry] = settings
                for path in self._tree.matches(entry, settings, None if whole else folder):
                    found.files.setdefault(path, settings)

    def _project(self, path: str, settings: Settings) -> str:
        """The folder in which to look for the programs that a file is part of."""
        folder = _nearest_folder(path)
        if self._editor and path not in settings.pieces() and has_kernel(self._includes.text(path)):
            return folder  # most likely a program, and an answer is due at once
        repository = repository_root(folder)
        if self._request.changed and repository:
            return repository
        own = settings.root if settings.root and within(path, settings.root) else None
        return own or repository or folder

    def _add_users(self) -> None:
        """Add the programs that the named parts belong to; a part of none is checked by itself."""
        project = _Found()
        for folder in {self._project(path, settings) for path, settings in self._parts.items()}:
            self._gather(folder, project)
        for path, settings in self._parts.items():
            gone = path in self._includes.deleted
            if is_kernel_path(path) and not (gone or self._refused(path, settings)):
                project.files.setdefault(path, settings)
        fragments = self._fragments(project)
        users: dict[str, list[str | Entry]] = {}  # of each file, the programs that name it
        for path, settings in project.files.items():
            if path not in fragments:
                entries = settings.entries.matching(path)
                for name in (path, *self._attached(settings, entries)):
                    users.setdefault(name, []).append(path)
        for entry, settings in project.groups.items():
            for name in (*entry.sources, *self._attached(settings, [entry])):
                users.setdefault(name, []).append(entry)

        above = self._includes.includers(users)
        for part, settings in self._parts.items():
            found = [user for path in _upwards(part, above) for user in users.get(path, ())]
            for user in found[:1] if self._editor else found:
                if isinstance(user, str):
                    self._found.files[user] = project.files[user]
                else:
                    self._found.groups[user] = project.groups[user]
            if part in fragments:
                self._found.files.setdefault(part, settings)
            elif not (found or self._request.changed or self._refused(part, settings)):
                self._add_orphan(part, settings)

    def _add_orphan(self, path: str, settings: Settings) -> None:
        text = self._includes.text(path)
        self._met.discard(path)
        is_host = path.lower().endswith(C_SUFFIXES) and not path.lower().endswith(".h")
        is_host = is_host or (path in self._hosts.own and self._search.read(path).makes_calls())
        if is_host or has_kernel(text):
            self.fruitless.append(path)
        elif self._editor and path.lower().endswith(".h"):
            return  # most likely the host's own
        else:
            self._plain.add(path)
        self._found.files[path] = settings

    def _attached(self, settings: Settings, entries: list[Entry]) -> list[str]:
        """The files that recipes add to a program: prepended ones, host headers and profiles."""
        recipes = [self._request.recipe, *settings._replace(entries=Entries(entries)).recipes()]
        names = (name for r in recipes for name in (*r.prepend, *r.host_headers, *r.targets))
        return [*map(os.path.abspath, names), *self._defined_includes(recipes)]

    def _defined_includes(self, recipes: list[Recipe]) -> list[str]:
        """Files that a define names, as `-D IMPL="a.cl"` does for `#include IMPL`."""
        values = (value for recipe in recipes for _, value in recipe.options.defines)
        names = (name for value in values if value and "." in value for name in file_names(value))
        return [path for name in names if (path := self._includes.find(name, ""))]

    def _fragments(self, found: _Found) -> set[str]:
        """The files that are only ever parts of other programs."""
        every = {s.path: s for s in (*found.files.values(), *found.groups.values())}.values()
        recipes = [self._request.recipe, *(r for settings in every for r in settings.recipes())]
        self._includes.search(folder for r in recipes for folder in r.options.include_dirs)
        pieces = {path for settings in every for path in settings.pieces()}
        pieces.update(self._defined_includes(recipes))
        files = [path for path in found.files if not path.lower().endswith(HOST_SUFFIXES)]
        fragments = pieces & found.files.keys()
        if len(files) > 1 or pieces:
            fragments |= self._includes.fragments(files, pieces)
        return {path for path in fragments if not found.files[path].lists(path)}

    def _chosen_variants(self, programs: list[Program], every: Iterable[Settings]) -> list[Program]:
        wanted = self._request.variants
        if not wanted:
            return programs
        from clcheck.project.tables import choose

        layers = [s.variants for s in every] + [e.variants or () for s in every for e in s.entries]
        known = dict.fromkeys(name for variants in layers for name, _ in variants)
        for name in wanted:
            choose(name, known, "variant")
        return [program for program in programs if program.variant in (None, *wanted)]


def _is_never_opencl_c(path: str) -> bool:
    return path.lower().endswith(HOST_SUFFIXES) and not path.lower().endswith(C_SUFFIXES)


def _is_stdin(path: str) -> bool:
    return os.path.basename(path) == STDIN


def _only_settings(request: Request) -> Settings | None:
    if request.config:
        from clcheck.project.config import require_settings

        return require_settings(request.config)
    return NO_SETTINGS if request.isolated else request.settings


def _configures(path: str, settings: Settings) -> bool:
    own = (settings.path, settings.baseline, *settings.extended)
    name = os.path.basename(path)
    return path in own or name in (BASELINE_NAME, "clcheck.toml", ".clcheck.toml")


def _nearest_folder(path: str) -> str:
    """A deleted file's folder may be gone too."""
    while not os.path.isdir(path := os.path.dirname(path)):
        pass
    return path


def _upwards(path: str, above: dict[str, list[str]]) -> list[str]:
    """A file, and then all that include it, the nearest first."""
    found = {path: None}
    waiting = [path]
    for current in waiting:
        new = [includer for includer in above.get(current, ()) if includer not in found]
        found |= dict.fromkeys(new)
        waiting += new
    return waiting
