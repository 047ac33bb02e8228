import json

from fakes import ScriptedAgent, ScriptedEnv
from rlcallbacks import ActionHistory, CheckpointSaver


class Remembering(ScriptedEnv):
    def __init__(self):
        super().__init__()
        self.received = {}

    def step(self, action):
        self.received.setdefault(self.episode, []).append(action)
        return super().step(action)


def test_it_holds_what_reached_the_environment(tmp_path):
    env, history = Remembering(), ActionHistory()
    ScriptedAgent().fit(env, 30, action_repetition=2, nb_max_start_steps=4, callbacks=[history])
    assert history.episodes == env.received
    history.save(tmp_path / "actions.json")
    assert json.loads((tmp_path / "actions.json").read_text())["1"] == env.received[1]


def test_bounds_hold_across_a_resume(tmp_path):
    env = Remembering()
    for steps in (32, 55):
        agent, history = ScriptedAgent(), ActionHistory(max_episodes=2, max_actions=4)
        agent.fit(env, steps, callbacks=[history, CheckpointSaver(agent, tmp_path, 100)])
    assert history.episodes == {episode: env.received[episode][:4] for episode in (3, 4, 5)}
