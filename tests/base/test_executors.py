from typing import TYPE_CHECKING

from quadmimic.base.executors import executor

if TYPE_CHECKING:
    from decimal import Decimal


def test_a_worker_takes_a_local_class_whose_annotations_are_undefined():
    class Doubler:
        def double(self, value: Decimal) -> Decimal:
            return 2 * value

    with executor(2) as pool:
        assert pool.submit(Doubler().double, 21).result() == 42
