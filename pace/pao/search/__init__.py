"""This package proposes schedules as lists of directives, costs them, and keeps the best legal one."""
