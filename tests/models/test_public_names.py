import types

import pytest

from mdpcheck import models
from mdpcheck.models import agents


@pytest.mark.parametrize("package", [models, agents])
def test_a_package_lists_just_the_names_that_it_offers(package):
    offered = {name for name, value in vars(package).items() if not isinstance(value, types.ModuleType)}
    assert set(package.__all__) == {name for name in offered if not name.startswith("_")}
