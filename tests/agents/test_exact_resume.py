"""Atari runs that are stopped and resumed in new processes, or watched, end with the weights of an unbroken one."""

PROGRAM = """
    import hashlib, sys
    from fakes import At
    from rlagents.presets import build, make_env
    from rlcallbacks import *

    # Every two of sticky actions, lanes and priorities meet in all four of their combinations.
    KINDS = [("Breakout", 1, False), ("Breakout", 8, True), ("ALE/Breakout-v5", 1, True), ("ALE/Breakout-v5", 8, False)]
    runs = [(folder, int(stop)) for folder, stop in (argument.split(":") for argument in sys.argv[1:])]
    for folder, stop, game, lanes, prioritized in [(*run, *kind) for run in runs for kind in KINDS]:
        changes = {"nb_steps_warmup": 60, "eps_steps": 200, "batch_size": 8, "limit": 300, "target_model_update": 100}
        preset = "fast" if lanes == 1 else "broad"
        agent, env, callbacks, settings = build(game, preset, lanes, seed=3, prioritized=prioritized, **changes)
        name = f"{folder}/{game}-{lanes}-{prioritized}"
        callbacks += [CheckpointSaver(agent, name, 100), At(stop, lambda run: run.stop())]
        if folder == "broken":
            evaluator = Evaluator(lambda: make_env(game, settings), 300, 1, max_steps=20, verbose=False)
            callbacks += [VideoRecorder(f"{name}/a.avi"), TensorboardLogger(f"{name}/logs"), evaluator]
        agent.fit(env, 480, callbacks=callbacks, verbose=0)
        weights = b"".join(weight.tobytes() for weight in agent.model.get_weights())
        print("result", agent.step, agent.optimizer.iterations.numpy(), hashlib.sha256(weights).hexdigest())
"""


def test_stopped_runs_end_with_the_same_weights(python):
    def results(*arguments):
        return [line for line in python(PROGRAM, *arguments).stdout.splitlines() if line.startswith("result")]

    whole = results("whole:0", "broken:97")[:4]
    assert len(set(whole)) == 4 and all(line.startswith("result 480 13 ") for line in whole)
    results("broken:371")
    assert results("broken:0") == whole
