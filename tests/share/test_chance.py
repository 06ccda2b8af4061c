"""Chance with no seed is found even where a replay would match by luck, and other code is left alone."""

import numpy as np
import pytest

from openai4s_jupyter.share.chance import NO_SEED, doubts
from openai4s_jupyter.share.code import read_code
from openai4s_jupyter.share.inside.watch import _has_drawn_without_a_seed

IMPORTS = "import numpy as np\nfrom sklearn import cluster, ensemble, linear_model, svm, model_selection as ms"


def found(source, drew=None):
    return doubts(read_code([IMPORTS, source], "python"), [], drew)


@pytest.mark.parametrize(
    "source",
    [
        "ms.cross_val_score(ensemble.RandomForestClassifier(50), x, y, n_jobs=2)",
        "cluster.KMeans(3, random_state=None).fit(x)\nnp.random.seed(0)",
        "ms.KFold(shuffle=True)",
        "ms.train_test_split(x)",
        "svm.SVC(probability=True)",
        "np.random.Generator(np.random.Philox())",
        "frame[frame.x > 0].sample(3)",
        "from random import *\nchoice(x)",
    ],
)
def test_the_code_shows_it(source):
    assert found(source) == {1: NO_SEED}


@pytest.mark.parametrize(
    "source",
    [
        "ensemble.RandomForestClassifier(random_state=0)",
        "ensemble.RandomForestClassifier(**options)",
        "np.random.seed(0)\ncluster.KMeans(3), ms.KFold(shuffle=True)",
        "ms.KFold(shuffle=False), ms.train_test_split(x, shuffle=False)",
        "np.random.Generator(np.random.Philox(1))",
        "linear_model.LogisticRegression()",
    ],
)
def test_seeded_and_plain_code_passes_unless_the_replay_saw_a_draw(source):
    assert (found(source), found(source, drew=1)) == ({}, {1: NO_SEED})


def test_a_model_that_gets_its_seed_from_elsewhere_passes():
    assert found("ensemble.BaggingClassifier(ensemble.ExtraTreesClassifier(), random_state=0)") == {}
    assert found("ms.GridSearchCV(ensemble.RandomForestClassifier(), {'random_state': [0]})") == {}


@pytest.mark.parametrize(
    "source",
    [
        "svm.SVC(), linear_model.Lasso()",
        "svm.LinearSVC()",
        "linear_model.LogisticRegression(solver='liblinear')",
        "from sklearn.decomposition import PCA\nPCA(2)",
        "import seaborn as sns\nsns.stripplot(frame)",
    ],
)
def test_a_draw_that_decides_nothing_passes_and_hides_no_forest(source):
    assert found(source, drew=1) == {}
    assert found(f"{source}\nensemble.RandomForestClassifier()", drew=1) == {1: NO_SEED}


def test_a_lasso_can_ask_for_chance():
    assert found("linear_model.Lasso(selection='random')", drew=1) == {1: NO_SEED}


def test_the_replay_tells_a_draw_with_a_seed_from_one_without(monkeypatch):
    monkeypatch.setattr(np.random.mtrand, "_rand", generator := np.random.RandomState())
    seen = [_has_drawn_without_a_seed()]
    for step in (generator.rand, lambda: generator.seed(1), generator.rand):
        step()
        seen.append(_has_drawn_without_a_seed())
    assert seen == [False, True, False, False]
