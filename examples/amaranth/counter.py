"""An Amaranth design around a learned circuit: it counts the rows of each class.

learnsynth example iris
learnsynth train iris.train.csv -o iris-run
python counter.py iris-run iris.test.csv
"""

import sys

from amaranth import Module
from amaranth.lib import data, wiring
from amaranth.sim import Simulator

import learnsynth


class ClassCounter(wiring.Component):
    def __init__(self, model):
        self.classifier = model.to_amaranth()
        self.codes = model.design.class_codes
        super().__init__(
            {
                "row": wiring.In(len(self.classifier.x)),
                "valid": wiring.In(1),
                "counts": wiring.Out(data.ArrayLayout(16, len(self.codes))),
            }
        )

    def elaborate(self, platform):
        m = Module()
        m.submodules.classifier = self.classifier
        m.d.comb += self.classifier.x.eq(self.row)
        for index, code in enumerate(self.codes):
            with m.If(self.valid & (self.classifier.y == code)):
                m.d.sync += self.counts[index].eq(self.counts[index] + 1)
        return m


def main(run, file):
    model = learnsynth.load(run)
    counter = ClassCounter(model)

    async def bench(context):
        context.set(counter.valid, 1)
        for row in model.encode(file):
            context.set(counter.row, row)
            await context.tick()
        for index, label in enumerate(model.classes):
            print(label, context.get(counter.counts[index]))

    simulator = Simulator(counter)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


if __name__ == "__main__":
    main(*sys.argv[1:])
