"""Telling how a script differs from the one that a checkpoint was trained with."""

from ...state import State
from ..errors import Changes
from .places import UNSET
from .setting import Compared
from .starts import CODE, FIRST_RESET, FIRST_USE, FLAG, START, USE, attribute_in, is_evidence

_STARTS = (Compared.IF_USED_ALIKE, Compared.IF_UNUSED, Compared.BY_CODE)


class Edits:
    """`now` are the script's values, and `left` those that training has left in the same objects.

    changes: the edits, each under the name that says most.
    doubts: the starts that differ, where use before training may be the cause.
    """

    def __init__(self, now: State, compared: dict[str, Compared], saved: State, left: State) -> None:
        self._now, self._compared = now, compared
        self._was, self._listed = saved["settings"], saved["start_settings"]
        self._start = self._was | self._listed
        differing = {
            name: (self._start[name], value)
            for name, value in now.items()
            if name in self._was and value not in (self._start[name], self._was[name], left.get(name, self._was[name]))
        }
        verdicts = {name: self._is_edit(name) for name in differing}
        self.changes = self._each_once({name: differing[name] for name, edit in verdicts.items() if edit})
        edited = set(map(attribute_in, self.changes))
        doubted = (name for name, edit in verdicts.items() if edit is None and attribute_in(name) not in edited)
        self.doubts = self._each_once({name: differing[name] for name in doubted})

    def next_start(self) -> State:
        """What the next script is compared with. Values that training has moved keep the start that they had."""
        renewed = set(map(attribute_in, self.changes | self.doubts))
        return {
            name: value if attribute_in(name) in renewed else self._listed.get(name, value)
            for name, value in self._now.items()
        }

    def scripts_own(self) -> set[str]:
        """The names whose value in the script must outlast a restore."""
        names = {name for name in self._now if name in self.changes or self._is_untouched(name)}
        # What is assigned on first use is made to wait for that again.
        for name in (attribute_in(name) for name in self.changes if name.endswith((FIRST_USE, FIRST_RESET))):
            names |= {name + START, self._now[name + FLAG] + START}
        return names

    def _is_edit(self, name: str) -> bool | None:
        """For a value that differs. None if that cannot be told."""
        compared, attribute = self._compared[name], attribute_in(name)
        use = self._now.get(attribute + USE)
        used_alike = use == self._start.get(attribute + USE, use)
        if name.endswith((FIRST_USE, FIRST_RESET)):
            # A checkpoint holds no socket or window, for example.
            return self._was.get(attribute + START) not in (None, UNSET)
        if compared not in _STARTS:
            if self._is_unmoved(name):
                return compared is not Compared.NEVER
            return compared is Compared.ALWAYS and (used_alike or None)
        if self._start[name] == UNSET:
            return False
        if self._now.get(attribute + CODE) != self._was.get(attribute + CODE):
            return True
        return compared is not Compared.BY_CODE and (
            (used_alike and (compared is Compared.IF_USED_ALIKE or not use)) or None
        )

    def _is_unmoved(self, name: str) -> bool:
        return bool(self._start[name] == self._was[name])

    def _is_untouched(self, name: str) -> bool:
        """Whether this is a setting that training has left alone."""
        value = self._now[name]
        if name in self._was:
            return not is_evidence(name) and self._is_unmoved(name)
        if name != attribute_in(name):
            # A new item, unless the checkpoint is from before items were listed.
            return "[" in name and name not in self._listed and attribute_in(name) + CODE in self._was
        # Of a setting that the checkpoint does not list, a container may be one that training fills.
        is_container = isinstance(value, list) or " values with the digest " in str(value)
        return not is_container or self._compared[name] is Compared.ALWAYS

    def _each_once(self, changes: Changes) -> Changes:
        """An edit may show in an attribute, in its start and in its items."""

        def rank(name: str) -> int:
            if name == attribute_in(name):
                # To put back the whole of what training has moved would lose its counters.
                return 0 if self._is_unmoved(name) else 2
            return 3 if name == attribute_in(name) + START else 1

        best: dict[str, int] = {}
        for name in sorted(changes, key=rank):
            best.setdefault(attribute_in(name), rank(name))
        return {name: values for name, values in changes.items() if rank(name) == best[attribute_in(name)]}
