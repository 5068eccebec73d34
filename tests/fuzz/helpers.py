"""Composes what a nest uses by name: helpers, variables, tables, enumerators and typedefs."""

from dataclasses import replace

from tests.fuzz.tree import (
    REALS,
    TABLE_LENGTH,
    Constant,
    Declare,
    Helper,
    If,
    Invoke,
    Loop,
    Name,
    Named,
    Operation,
    Return,
    Stateful,
    Store,
    Use,
)


class Helpers:
    """`composer` makes the random choices, and knows the program's types."""

    def __init__(self, composer):
        self.composer = composer
        #: What any function may use again.
        self.shared, self.helpers, self.stateful = [], [], []

    def named(self, form):
        """A "scalar", a "table" or a "typedef"."""
        draw = self.composer
        known = [named for named in self.shared if named.form == form]
        if known and draw.chance(0.3):
            return draw.pick(*known)
        return self.new(form, draw.pick("file", "file", "late", "function", "function", "function", "statement"))

    def namesake(self, named):
        """Something that could be mistaken for it: of the same form, but in the other kind of scope."""
        other = self.new(named.form, "function" if named.has_file_scope else "file")
        return other if other.storage != "extern" else replace(other, storage="static")

    def new(self, form, place):
        draw = self.composer
        storages = [*["", "const", "static", "static const"] * 2, "_Thread_local"]
        storages += ["extern"] * 2 * (place in ("function", "statement"))
        storages += ["static const", "static"] * 2 if form == "table" else ["enum"] * 4
        storage = "typedef" if form == "typedef" else draw.pick(*storages)
        if place == "late" and storage in ("enum", "typedef"):
            place = "file"
        type_ = "int" if storage == "enum" else draw.type()
        count = {"typedef": 0, "scalar": 1, "table": TABLE_LENGTH}[form]
        values = tuple(
            draw.random.randint(-99, 99) / 100 if type_ in REALS else draw.random.randint(1, 29) for _ in range(count)
        )
        named = Named(draw.fresh("g"), type_, storage, place, values)
        if named.has_file_scope:
            self.shared.append(named)
        return named

    def use(self, operand):
        """A scalar, an entry of a table, or a conversion. `operand` gives what the last two need."""
        draw = self.composer
        if draw.chance(0.7 if "tables" in draw.features else 0.15):
            return Use(self.named("table"), (operand() if draw.chance(0.4) else Constant(draw.pick(0, 1, 2, 3)),))
        return Use(self.named("typedef"), (operand(),)) if draw.chance(0.15) else Use(self.named("scalar"))

    def value(self, scalars):
        draw = self.composer

        def scalar():
            return Name(draw.pick(*scalars))

        if self.helpers and draw.chance(0.15):
            left = self.invoke(draw.pick(*self.helpers), scalar)
        else:
            left = Operation(draw.pick("fabs", "root", "floor"), (scalar(),)) if draw.uses("libm") else scalar()
        right = self.use(scalar) if draw.features & {"named", "tables"} else draw.pick(scalar(), draw.constant())
        return Operation(draw.pick(*"+-**"), (left, right))

    def polynomial(self, total, argument):
        """Horner's rule over a table."""
        counter = self.composer.fresh("k")
        entry = Use(self.named("table"), (Name(counter),))
        step = Store(Name(total), "=", Operation("+", (Operation("*", (Name(total), Name(argument))), entry)))
        return Loop(counter, str(TABLE_LENGTH), body=(step,))

    def helper(self):
        draw = self.composer
        if self.helpers and draw.chance(0.5):
            return draw.pick(*self.helpers)
        parameters = tuple((draw.fresh("x"), draw.type()) for _ in range(draw.pick(1, 1, 2)))
        scalars, body = [name for name, _ in parameters], []
        if draw.chance(0.4):
            body.append(Declare(draw.fresh("y"), draw.type(), self.value(scalars)))
            if draw.uses("tables", 0.4):
                body.append(self.polynomial(body[0].name, scalars[0]))
            scalars = [*scalars[1:], body[0].name]
        if draw.chance(0.15):
            body.append(If(Operation("<", (Name(scalars[0]), draw.constant())), (Return(self.value(scalars)),)))
        body.append(Return(self.value(scalars)))
        self.helpers.append(Helper(draw.fresh("h"), draw.type(), parameters, tuple(body), *self.linkage()))
        return self.helpers[-1]

    def linkage(self):
        return self.composer.pick("static inline", "static", ""), self.composer.chance(0.3)

    def invoke(self, helper, operand):
        return Invoke(helper, tuple(operand() for _ in helper.parameters))

    def effect(self, place):
        """A call that changes a state. `place` gives one to keep the state in, if the helper has none of its own."""
        draw = self.composer
        if not self.stateful or draw.chance(0.2):
            storage, where = draw.pick("static", "static", "_Thread_local"), draw.pick("function", "function", "file")
            state = Named(draw.fresh("g"), "unsigned", storage, where, (draw.pick(0, 7),))
            name = draw.fresh("h")
            helper = Stateful(name, draw.pick(state, None), draw.fresh("x"), *self.linkage())
            self.stateful.append(helper)
        helper = draw.pick(*self.stateful)
        return Invoke(helper, () if helper.state else (place(),))
