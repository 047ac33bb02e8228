"""The fence around `fastpath`, and its small tricks against their plain twins. Convolutions have their own file."""

import ast
import re
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf

import rlagents
from rlagents.agents.dqn.trailing import TrailingWeights
from rlagents.fastpath import private
from rlagents.fastpath.adam import apply_gradients
from rlagents.fastpath.compiled import Compiled
from rlagents.fastpath.dense import few_rows_product, of_action, sparse_product
from rlagents.networks import q_network

_INSIDES = re.compile(r"(keras\.src|(tensorflow|tf)\.(python|raw_ops))\b|.*\.inference_fn$")
# Documented, despite their underscores: those of named tuples, of os and of gymnasium.
_PUBLIC = {"_replace", "_asdict", "_fields", "_exit", "_np_random"}


def private_uses(sources):
    """Names with a leading underscore that the sources use but never define, and paths into the libraries' insides."""
    nodes = [(file, node) for file, source in sources.items() for node in ast.walk(ast.parse(source))]
    ours = set(_PUBLIC)
    used = []
    for file, node in nodes:
        match node:
            case (
                ast.FunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.alias(asname=str(name))
                | ast.Name(id=name, ctx=ast.Store())
                | ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store())
            ):
                ours.add(name)
            case ast.Attribute():
                used += [(file, node.attr), (file, ast.unparse(node))]
            case ast.Call(func=ast.Name(), args=[_, ast.Constant(value=str(name)), *_]):
                # As in getattr(layer, "_name").
                used.append((file, name))
            case ast.Import(names=names):
                used += [(file, each.name) for each in names]
            case ast.ImportFrom(module=module, names=names):
                used += [(file, name) for each in names for name in (each.name, f"{module}.{each.name}")]
    return {
        (file, name)
        for file, name in used
        if _INSIDES.match(name) or (re.fullmatch(r"_[a-zA-Z]\w*", name) and name not in ours)
    }


def test_only_fastpath_reaches_into_other_libraries():
    root = Path(rlagents.__file__).parent
    files = [file for file in root.rglob("*.py") if file.parent.name != "fastpath"]
    assert len(files) > 50
    assert private_uses({str(file.relative_to(root)): file.read_text() for file in files}) == set()


@pytest.mark.parametrize(
    "source",
    [
        "model._flatten_layers()",
        "self._flatten_layers()",
        "layer._locked = False",
        "getattr(optimizer, '_learning_rate')",
        "keras.src.Layer",
        "from keras.src import tree",
        "import tensorflow.python.eager",
        "from tensorflow import raw_ops",
        "tf.raw_ops.Add",
    ],
)
def test_the_fence_notices(source):
    assert private_uses({"file": source})


@pytest.mark.parametrize("amsgrad", [False, True])
def test_fused_adam_is_keras_adam(amsgrad):
    def make():
        variable = keras.Variable(np.array([1.0, -2.0, 3.0], "f"))
        rate = keras.optimizers.schedules.ExponentialDecay(0.1, 2, 0.5)
        optimizer = keras.optimizers.Adam(rate, clipnorm=1.0, weight_decay=0.1, amsgrad=amsgrad)
        optimizer.build([variable])
        return variable, optimizer

    (ours, fused), (theirs, plain) = make(), make()
    step = tf.function(lambda gradient: apply_gradients(fused, [gradient], [ours]), autograph=False)
    for gradient in np.random.default_rng(0).normal(size=(6, 3)).astype("f"):
        step(gradient)
        plain.apply([gradient], [theirs])
    np.testing.assert_allclose(ours.numpy(), theirs.numpy(), rtol=1e-5)
    operations = step.get_concrete_function(gradient).graph.get_operations()
    assert any(operation.type == "ResourceApplyAdam" for operation in operations) != amsgrad


@pytest.mark.parametrize(("row", "expected"), [([0, 0, 0], [0, 0]), ([0, -2, 1], [-1, -2]), ([1, 1, 1], [9, 12])])
def test_a_sparse_product_by_hand(row, expected):
    kernel = tf.constant([[1.0, 2], [3, 4], [5, 6]])
    np.testing.assert_array_equal(sparse_product(tf.constant([row], tf.float32), kernel), [expected])


@pytest.mark.parametrize(
    ("fast", "plain", "shapes"),
    [
        (few_rows_product, tf.matmul, [(3, 5), (5, 4)]),
        *(
            (lambda values: of_action(values, [2, 0]), lambda values: tf.gather(values, [2, 0], batch_dims=1), [shape])
            for shape in ((2, 3), (2, 3, 4))
        ),
    ],
)
def test_values_and_gradients_are_those_of_the_plain_form(fast, plain, shapes):
    generator = np.random.default_rng(0)
    inputs = [tf.Variable(generator.normal(size=shape).astype("f")) for shape in shapes]

    def results(function):
        with tf.GradientTape() as tape:
            outputs = function(*map(tf.convert_to_tensor, inputs))
            loss = tf.reduce_sum(tf.sin(outputs))
        return [outputs, *map(tf.convert_to_tensor, tape.gradient(loss, inputs))]

    for ours, expected in zip(results(fast), results(plain), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5)


def test_a_compiled_function_gives_what_a_tf_function_does_and_copies_its_arguments():
    def function(parts, count):
        return {"sum": parts["a"] + tf.cast(parts["b"][0], tf.float32), "chosen": [parts["b"][1], count * 2]}

    parts = {"a": np.arange(6, dtype="f").reshape(2, 3).T, "b": (np.uint8([1, 255]), np.array([True, False]))}
    expected = tf.function(function, autograph=False)(parts, np.int32(4))
    call = Compiled(function).prepare(parts, np.int32(4))
    parts["a"][:] = 0
    np.testing.assert_equal(call(), tf.nest.map_structure(lambda tensor: tensor.numpy(), expected))


def test_the_private_answers_agree_with_the_public_ones():
    inner, last = keras.layers.Dense(2), keras.layers.Dense(1)
    model = keras.Sequential([keras.Input((3,)), nested := keras.Sequential([inner]), last])
    assert {model, nested, inner, last} <= set(private.all_layers(model))
    assert private.as_chain(model) == [nested, last]

    schedule, weights = keras.optimizers.schedules.CosineDecay(0.1, 9), model.trainable_weights
    optimizer = keras.optimizers.SGD(schedule, momentum=0.5, use_ema=True)
    optimizer.build(weights)
    assert private.given_rate(optimizer) is schedule and not private.own_averages(optimizer)
    assert list(map(id, private.weights_built_for(optimizer))) == list(map(id, weights))
    assert list(map(id, private.own_variables(optimizer))) == list(map(id, optimizer.variables))
    for _ in range(2):
        optimizer.apply([tf.ones(weight.shape) for weight in weights], weights)
    averages = [average.numpy() for _, average in private.own_averages(optimizer)]
    assert not np.allclose(averages[0], weights[0])
    optimizer.finalize_variable_values(weights)
    np.testing.assert_equal(averages, model.get_weights())


def test_a_bfloat16_target_gives_the_models_values_however_it_got_its_weights():
    model = q_network("small", 6, bfloat16=True)
    target, predict = TrailingWeights(model), Compiled(model)
    frames = np.random.default_rng(0).integers(256, size=(3, 4, 42, 42), dtype=np.uint8)
    for catch_up in (target.synchronize, lambda: target.set_weights(model.get_weights())):
        before = predict(frames)
        model.set_weights(model.copy().get_weights())
        np.testing.assert_allclose(target.predict_on_batch(frames), before, atol=1e-3)
        catch_up()
        np.testing.assert_allclose(target.predict_on_batch(frames), predict(frames), atol=1e-3)
        assert np.abs(before - predict(frames)).max() > 0.01
