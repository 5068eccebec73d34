"""How a kernel receives its sizes and arrays, and the function through which the harness calls it.

| style    | declared as            | an element                 |
|----------|------------------------|----------------------------|
| flat     | T *a                   | a[i * n + j]               |
| strided  | T *a, int a_stride     | a[i * a_stride + j]        |
| optional | T *a, perhaps null     | (a ? a[i * n + j] : 1)     |
| cursor   | T *a                   | *a++                       |
| state    | T *a, never overlapped | a[i * n + j]               |
| global   | T *a at file scope     | a[i * n + j]               |
| struct   | struct {...} *a        | a->data[i * a->cols + j]   |
| fields   | struct {T re, im;} *a  | a[i * n + j].re            |
| rows     | T **a or T ***a        | a[i][j]                    |
| vla      | T a[][n]               | a[i][j]                    |
| fixed    | T a[40][50]            | a[i][j]                    |
| static   | the same at file scope | a[i][j]                    |
| local    | T a[3] in a loop       | a[j]                       |
"""

from typing import NamedTuple

from tests.fuzz.calls import extents
from tests.fuzz.tree import SIZES, arrays_of


class Interface(NamedTuple):
    #: Lines at file scope.
    ahead: list
    parameters: list
    arguments: list
    #: The caller's statements around the call.
    before: list
    after: list


def plus(text, offset):
    return f"{text} {'-' if offset < 0 else '+'} {abs(offset)}" if offset else text


def grouped(text):
    return f"({text})" if " " in text else text


def size_text(size, program):
    if size.isdigit():
        return size
    return {"parameters": size, "globals": f"{size}_{program.seed}", "struct": f"shape->{size}"}[program.sizes_in]


def extent_text(dimension, size):
    """`size` gives the text of a size."""
    total = " + ".join(map(size, dimension.sizes))
    return plus(f"{dimension.scale} * {grouped(total)}" if dimension.scale > 1 else total, dimension.padding)


def array_name(array, program):
    return f"{array.name}_{program.seed}" if array.style in ("global", "static") else array.name


def _passed(size):
    return size if size.isdigit() else f"call->size[{SIZES.index(size)}]"


def _add_sizes(face, program):
    if program.sizes_in == "struct":
        shape = f"struct shape_{program.seed}"
        face.ahead.append(f"{shape} {{ {program.size_type} {', '.join(SIZES)}; }};")
        face.parameters.append(f"const {shape} *shape")
        face.arguments.append(f"&({shape}){{{', '.join(map(_passed, SIZES))}}}")
    elif program.sizes_in == "globals":
        face.ahead.append(f"{program.size_type} {', '.join(size_text(size, program) for size in SIZES)};")
        face.before.extend(f"{size_text(size, program)} = {_passed(size)};" for size in SIZES)
    else:
        face.parameters.extend(f"{program.size_type} {size}" for size in SIZES)
        face.arguments.extend(map(_passed, SIZES))


def _add_array(face, array, at, program):
    name, element, data = array_name(array, program), array.element, f"call->data[{at}]"
    tag = f"struct {array.name}_{program.seed}"
    passed = [grouped(extent_text(dimension, _passed)) for dimension in array.dimensions]
    fixed = "".join(f"[{length}]" for length in extents(array, program.calls[0], program))
    parameter = f"{'const ' * array.constant}{element} *{name}"
    match array.style:
        case "global":
            face.ahead.append(f"{parameter};")
            face.before.append(f"{name} = {data};")
            return
        case "static":
            face.ahead.append(f"static {element} {name}{fixed};")
            face.before.append(f"copy_bytes({name}, {data}, sizeof {name});")
            face.after.append(f"copy_bytes({data}, {name}, sizeof {name});")
            return
        case "strided":
            face.parameters.append(f"int {name}_stride")
            face.arguments.append(f"call->stride[{at}]")
        case "struct":
            face.ahead.append(f"{tag} {{ int cols; {element} *data; }};")
            parameter, data = f"{tag} *{name}", f"&({tag}){{{passed[-1]}, {data}}}"
        case "fields":
            face.ahead.append(f"{tag} {{ {element} re, im; }};")
            parameter = f"{tag} *{name}"
        case "rows":
            parameter = f"{element} {'*' * len(passed)}{name}"
            data = f"point_at(call, {data}, {' * '.join(passed[:-1])}, {passed[-1]} * sizeof({element}))"
            if len(passed) == 3:
                data = f"point_at(call, {data}, {passed[0]}, {passed[1]} * sizeof(void *))"
        case "vla":
            inner = (
                extent_text(dimension, lambda size: size_text(size, program)) for dimension in array.dimensions[1:]
            )
            parameter = f"{element} {name}[]{''.join(f'[{text}]' for text in inner)}"
        case "fixed":
            parameter = f"{element} {name}{fixed}"
    face.parameters.append(parameter)
    face.arguments.append(data)


def interface(program):
    face = Interface([], [], [], [], [])
    _add_sizes(face, program)
    face.parameters.extend(("int flag", f"{program.real} alpha"))
    face.arguments.extend(("call->flag", "0.7f"))
    for at, array in enumerate(arrays_of(program.body)):
        _add_array(face, array, at, program)
    return face
