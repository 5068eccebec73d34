"""This package decides profit. It estimates what schedules and the original nest cost, and where they break even.

Its constants are in `pace.machine.costs`, and docs/cost-model.md gives an overview.
"""
