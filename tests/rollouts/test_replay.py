import pytest

from fakes import ScriptedAgent, ScriptedEnv
from rlagents.rollouts.replay import Moment, ReplayedEnv, pack
from rlcallbacks import Callback


def chunk(story):
    """r is a reset, s a step, T an ending and L a lost life. The observation counts the moments."""
    return pack(
        [
            Moment(time, None if kind == "r" else 1.0, kind in "TL", False, {"game_goes_on": kind == "L"})
            for time, kind in enumerate(story)
        ]
    )


@pytest.mark.parametrize(
    ("story", "games"),
    [
        ("rssss", [(4, "truncated")]),
        ("rssTr", [(3, "terminated")]),
        ("rsTrs", [(2, "terminated"), (1, "truncated")]),
        ("rsLrs", [(3, "truncated")]),
        ("rssLr", [(3, "terminated")]),
    ],
)
def test_a_lost_workers_game_ends_at_its_last_real_step_and_holds_nobody_up(story, games):
    remote, ended = ReplayedEnv(), []

    class Feed(Callback):
        def on_boundary(self):
            if self.run.lanes[0].step in (20, 21):
                remote.cut()
            if self.run.lanes[0].step == 30:
                remote.extend(chunk("rsssssTrs"))

        def on_episode_end(self, episode, logs):
            if (lane := self.run.lane).game_over:
                ended.append((lane.score, "truncated" if lane.truncated else "terminated"))

    remote.extend(chunk(story))
    ScriptedAgent().fit([ScriptedEnv(1000), remote], 60, callbacks=[Feed()])
    assert ended == [*games, (6, "terminated")]


def test_a_step_limit_on_the_learner_is_refused():
    remote = ReplayedEnv()
    remote.extend(chunk("rssssss"))
    with pytest.raises(ValueError, match="nb_max_episode_steps"):
        ScriptedAgent().fit([ScriptedEnv(), remote], 20, nb_max_episode_steps=2)
