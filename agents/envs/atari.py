"""Atari with the standard preprocessing, straight on the emulator so that it is fast and can be saved in mid-game."""

from functools import partial
from typing import Any

import ale_py
import ale_py.roms
import gymnasium
import numpy as np

from rlcallbacks.envs.emulator import Emulator, emulator_state, restore_emulator
from rlcallbacks.formats.resize import area_resizer
from rlcallbacks.state import State, new_generator
from rlcallbacks.support import checks

from ..support.serializable import Serializable
from .games import find_game
from .protocols import MAX_FRAMES, NOOP_MAX, describe
from .vectors import one_or_several

FRAME_SKIP = 4
# The side of the frames that each of the presets' networks takes.
SCREEN_SIZES = {"nature": 84, "small": 42, "pooled": 42, "placed": 42}


def make_atari(
    game: str, num_envs: int = 1, seed: int | None = None, processes: int | None = None, **options: Any
) -> Any:
    """One `AtariEnv`, or a vector environment of several. `options` are `AtariEnv`'s.

    `fit` and `test` step the games in `processes` processes, by default up to half as many as there are cores.

    >>> env = make_atari("Breakout", num_envs=8, clip_rewards=True, life_loss=True)
    """
    return one_or_several(partial(AtariEnv, game, **options), num_envs, seed, processes)


class AtariEnv(Serializable, gymnasium.Env[np.ndarray, int]):
    """Each step is four frames, seen as the maximum of the last two, in grey, at `screen_size` squared.

    clip_rewards: the reward is its sign, and `info["game_reward"]` the game's own.
    life_loss: `info["life_lost"]` tells agents not to bootstrap. The game and the episode go on.
    fire_on_reset: FIRE is pressed after a reset and after each lost life, in games that have it.
    noop_max: games start with up to this many idle frames; by default 30, or none with sticky actions.
    sticky: the chance that a frame repeats the last action; by default that of the game's id, or none for a bare name.
    mode, difficulty: the console's game variation and difficulty switch.

    `protocol` says in words under which of these a score was made.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 60 // FRAME_SKIP}  # noqa: RUF012

    def __init__(
        self,
        game: str,
        seed: int | None = None,
        clip_rewards: bool = False,
        life_loss: bool = False,
        fire_on_reset: bool = False,
        noop_max: int | None = None,
        screen_size: int = 84,
        max_frames: int = MAX_FRAMES,
        sticky: float | None = None,
        mode: int | None = None,
        difficulty: int | None = None,
    ) -> None:
        found = find_game(game)
        self.game_name, self.render_mode, self.frame_skip = found.name, "rgb_array", FRAME_SKIP
        self.clip_rewards, self.life_loss = clip_rewards, life_loss
        self.fire_on_reset, self.max_frames = fire_on_reset, checks.whole_number("max_frames", max_frames)
        sticky = found.settings.get("repeat_action_probability", 0.0) if sticky is None else sticky
        self.sticky = checks.number("sticky", sticky, 0, 1)
        usual_noops = 0 if self.sticky else NOOP_MAX
        self.noop_max = checks.whole_number("noop_max", usual_noops if noop_max is None else noop_max, 0)
        self.screen_size = checks.whole_number("screen_size", screen_size, 8, 210)
        size = (self.screen_size, self.screen_size)
        ale = _load_rom(found.rom, self.max_frames)
        self.mode, self.difficulty = mode, difficulty
        _set_switches(ale, found.name, mode, difficulty)
        self.ale = Emulator(ale)
        self._powered_on = self.ale.cloneState(include_rng=True)
        self._actions = (
            self.ale.getLegalActionSet() if found.settings.get("full_action_space") else self.ale.getMinimalActionSet()
        )
        names = self.get_action_meanings()
        self._fire = names.index("FIRE") if fire_on_reset and "FIRE" in names else None
        self._screen_shape = self.ale.getScreenDims()
        self._resize = area_resizer(self._screen_shape, size)
        self._held = 0
        self.action_space = gymnasium.spaces.Discrete(len(self._actions), seed=seed)  # type: ignore[assignment]
        self.observation_space = gymnasium.spaces.Box(0, 255, size, np.uint8)
        # Left unseeded, the environment is seeded by the agent that first plays it.
        if seed is not None:
            self.np_random = new_generator(checks.whole_number("seed", seed, 0))

    @property
    def protocol(self) -> str:
        return describe(self.sticky, self.noop_max, self.fire_on_reset, self.max_frames, self.mode, self.difficulty)

    def get_config(self) -> dict[str, Any]:
        """The settings that a resumed run must share, by the names of their arguments."""
        names = ("clip_rewards", "life_loss", "fire_on_reset", "noop_max", "screen_size", "max_frames")
        return {name: getattr(self, name) for name in (*names, "sticky", "mode", "difficulty")}

    def get_action_meanings(self) -> list[str]:
        return [action.name for action in self._actions]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, State]:
        super().reset(seed=seed)
        if self._np_random is None:
            self.np_random = new_generator()
        if seed is not None:
            self.ale.restoreState(self._powered_on)
        self.ale.reset_game()
        self._held = 0
        for _ in range(self.np_random.integers(1, self.noop_max + 1) if self.noop_max else 0):
            self.ale.act(ale_py.Action.NOOP)
        screen = self.ale.getScreenGrayscale() if self._fire is None else self._play(self._fire)[1]
        return self._resize(screen), {"lives": self.ale.lives()}

    def step(self, action: int) -> tuple[np.ndarray, float, bool, bool, State]:
        if not 0 <= action < len(self._actions):
            raise ValueError(f"action must be from 0 to {len(self._actions) - 1}, got {action!r}")
        ale, lives = self.ale, self.ale.lives()
        reward, screen = self._play(int(action))
        lost_life = ale.lives() < lives
        if lost_life and self._fire is not None and not ale.game_over():
            for move in (0, self._fire):
                gained, screen = self._play(move)
                reward += gained
        info: State = {"lives": ale.lives()}
        if self.life_loss:
            info["life_lost"] = lost_life
        if self.clip_rewards:
            info["game_reward"], reward = reward, float((reward > 0) - (reward < 0))
        return self._resize(screen), reward, ale.game_over(with_truncation=False), ale.game_truncated(), info

    def render(self) -> Any:
        return self.ale.getScreenRGB()

    def get_state(self) -> State:
        generator = self.np_random.bit_generator.state
        return {"emulator": emulator_state(self.ale), "held": self._held, "generator": generator}

    def set_state(self, state: State) -> None:
        restore_emulator(self.ale, state["emulator"])
        self._held = state["held"]
        self.np_random.bit_generator.state = state["generator"]

    def _play(self, action: int) -> tuple[float, np.ndarray]:
        """The reward, and the maximum of the last two frames."""
        # ALE fills an array in less than half the time that it takes to make one.
        reward, screens = 0.0, np.empty((2, *self._screen_shape), np.uint8)
        for frame in range(FRAME_SKIP):
            # Sticky actions are drawn here, from the same seeded generator as the idle frames.
            if action != self._held and not (self.sticky and self.np_random.random() < self.sticky):
                self._held = action
            reward += self.ale.act(self._actions[self._held])
            if frame >= FRAME_SKIP - 2:
                self.ale.getScreenGrayscale(screens[frame - FRAME_SKIP])
        return reward, np.maximum(screens[0], screens[1], out=screens[0])


def _set_switches(ale: ale_py.ALEInterface, game: str, mode: int | None, difficulty: int | None) -> None:
    """The next reset applies them."""
    for name, value, choices, choose in (
        ("mode", mode, ale.getAvailableModes(), ale.setMode),
        ("difficulty", difficulty, ale.getAvailableDifficulties(), ale.setDifficulty),
    ):
        if value is not None:
            if value not in choices:
                raise ValueError(f"{name} must be one of {', '.join(map(str, choices))} in {game}, got {value!r}")
            choose(int(value))


def _load_rom(rom: str, max_frames: int) -> ale_py.ALEInterface:
    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
    ale = ale_py.ALEInterface()
    ale.setInt("random_seed", 0)
    ale.setFloat("repeat_action_probability", 0.0)
    ale.setInt("max_num_frames_per_episode", max_frames)
    path = ale_py.roms.get_rom_path(rom)
    assert path is not None
    ale.loadROM(path)
    return ale
