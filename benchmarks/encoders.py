"""Each encoder beside the same one elsewhere: `fit`, then `transform`, on 1,000 and on a million rows."""

import warnings
from argparse import Namespace

import category_encoders as ce
import feature_engine.encoding as fe
import numpy as np
import pandas as pd
from feature_engine.selection import SelectByInformationValue
from sklearn import preprocessing as sk
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from speed import best, loans

from fedenc import client as c


def split(cell):
    return cell.split(", ")


def contests(X, y):
    """Each task's input, fedenc's encoder, and the peers'."""
    order = {name: sorted(X[name].unique()) for name in X}
    parent = {name: {value: value[-1] for value in values} for name, values in order.items()}
    children = {
        name: {last: tuple(v for v in table if table[v] == last) for last in set(table.values())}
        for name, table in parent.items()
    }
    lists = X.apply(lambda column: column.str[-1] + ", " + column.str[-2].replace(" ", "0") + "0")
    tokens = CountVectorizer(tokenizer=split, token_pattern=None, binary=True)
    hasher = make_pipeline(
        sk.FunctionTransformer(lambda t: t.to_numpy(object)), FeatureHasher(4096, input_type="string")
    )
    amounts = pd.DataFrame(np.random.default_rng(0).random(X.shape))
    return {
        "ordinal": (X, y, c.OrdinalEncoder(order=order), [
            sk.OrdinalEncoder(categories=list(order.values())), ce.OrdinalEncoder(),
            fe.OrdinalEncoder(encoding_method="arbitrary"),
        ]),
        "one-hot": (X, y, c.OneHotEncoder(covering=1), [
            sk.OneHotEncoder(max_categories=51), fe.OneHotEncoder(top_categories=50),
        ]),
        "frequency": (X, y, c.FrequencyEncoder(), [ce.CountEncoder(), fe.CountFrequencyEncoder()]),
        "hashing": (X, y, c.HashingEncoder(), [hasher, ce.HashingEncoder()]),
        "multi-value": (lists, y, c.MultiValueEncoder(), [make_column_transformer(*((tokens, name) for name in X))]),
        "WOE": (X, y, c.WOEEncoder(), [ce.WOEEncoder(), fe.WoEEncoder(fill_value=0.5)]),
        "bins": (X, y, c.BinnedWOEEncoder(), [
            make_pipeline(sk.TargetEncoder(), sk.KBinsDiscretizer(3, encode="ordinal", strategy="kmeans")),
        ]),
        "routing": (X, y, c.RoutedEncoder(drop_below=0), [
            make_pipeline(SelectByInformationValue(threshold=0), fe.MeanEncoder()), fe.WoEEncoder(fill_value=0.5),
        ]),
        "multiclass": (X, y + np.roll(y, 1) + (np.arange(len(y)) % 2), c.TargetEncoder(target_type="multiclass"), [
            sk.TargetEncoder(target_type="multiclass"),
        ]),
        "parents": (X, y, c.TargetEncoder(parents={name: {"pattern": ".$"} for name in X}), [
            ce.TargetEncoder(cols=list(X), hierarchy=children),
        ]),
        "tree scaling (a wrapper)": (amounts, y, c.TreeScaler(), [
            make_pipeline(sk.MinMaxScaler((1, 11)), sk.FunctionTransformer(lambda x: (x**0.3 - 1) / 0.3)),
        ]),
    }  # fmt: skip


def seconds(encoder, X, y, repeats):
    try:
        return best(repeats, lambda: clone(encoder).fit(X, y).transform(X))
    except ValueError as error:
        print(f"  ({name_of(encoder)} refuses this input: {str(error)[:60]})")
        return np.inf


def name_of(encoder):
    first = encoder.steps[0][1] if hasattr(encoder, "steps") else encoder
    return type(first).__module__.partition(".")[0]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for rows, repeats in ((1000, 5), (1_000_000, 2)):
        X, y = loans(Namespace(rows=rows, columns=5, kind="text", even=False))
        print(f"\n{rows:,} rows x 5 text columns of 60 to 20,000 categories; best of {repeats}")
        for task, (given, target, ours, peers) in contests(X, y).items():
            own, (theirs, peer) = (
                seconds(ours, given, target, repeats),
                min((seconds(peer, given, target, repeats), name_of(peer)) for peer in peers),
            )
            print(f"{task:<26}{own:>8.3g} s   {peer:<18}{theirs:>8.3g} s {theirs / own:>7.1f}x", flush=True)
