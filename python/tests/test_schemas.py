import json
import tomllib

import jsonschema
import pytest
from examples_of_optimizers import heavy_ball

import optgauntlet


@pytest.fixture
def validate(checkout):
    def check(kind, document):
        schema = json.loads((checkout / f"docs/schemas/{kind}.json").read_text())
        jsonschema.validate(document, schema)

    return check


@pytest.mark.parametrize("optimizer", ["momentum:lr=0.03", "sgd:lr=1e300", "adagrad", heavy_ball])
def test_certificates_and_their_counterexamples_fit_their_schemas(validate, optimizer):
    brief = {"suite": "quick", "budget": 100, "no_repairs": True}
    # One certificate with training is enough to cover those fields.
    certificate = optgauntlet.certify(
        optimizer, no_training=optimizer != "momentum:lr=0.03", **brief
    )
    validate("certificate", certificate.to_dict())
    for counterexample in certificate.counterexamples.values():
        validate("counterexample", counterexample.to_dict())


@pytest.mark.parametrize(
    ("kind", "pattern"),
    [
        ("suite", "src/landscape/suites/*.toml"),
        ("counterexample", "tests/data/chains/*.json"),
        ("certificate", "tests/data/format-1-certificate*.json"),
        ("defect", "tests/data/format-1-defect*.json"),
        ("snapshot", "tests/data/format-1-snapshot.json"),
        ("proof", "tests/data/format-1-*proof*.json"),
    ],
)
def test_stored_files_fit_their_schemas(validate, checkout, kind, pattern):
    files = sorted(checkout.glob(pattern))
    assert files
    for file in files:
        validate(kind, (tomllib if file.suffix == ".toml" else json).loads(file.read_text()))


@pytest.mark.parametrize(
    ("kind", "document"),
    [
        ("suite", {"family": [{"shapes": "abs", "nosie": "noiseless"}]}),
        ("counterexample", {"links": [{"test": "abs"}], "score": "low"}),
        ("certificate", {"format": 1}),
    ],
)
def test_a_schema_refuses_a_wrong_file(validate, kind, document):
    with pytest.raises(jsonschema.ValidationError):
        validate(kind, document)
