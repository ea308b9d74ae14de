"""Shows one of the examples in a window, or saves a picture of it."""

import argparse

import treadle as ti


def run(title, make_simulation):
    parser = argparse.ArgumentParser(description=title)
    parser.add_argument("--gpu", action="store_true")
    parser.add_argument("--save", metavar="FILE", help="write the last frame, and open no window")
    parser.add_argument("--frames", type=int, default=300, help="how many to run for --save")
    options = parser.parse_args()

    ti.init(arch=ti.gpu if options.gpu else ti.cpu)
    simulation = make_simulation()
    gui = ti.GUI(title, simulation.res, show_gui=not options.save)
    if options.save:
        for _ in range(options.frames * simulation.steps_per_frame):
            simulation.step()
        simulation.draw(gui)
        gui.show(options.save)
        return
    while gui.running and not gui.get_event(gui.ESCAPE):
        for _ in range(simulation.steps_per_frame):
            simulation.step()
        simulation.draw(gui)
        gui.show()
