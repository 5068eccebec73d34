"""The kit draws all reports: markup, the page around it, tables, charts, and text for the terminal.

A page takes a few lines, and nothing in it needs escaping:

    table = Table(["calls", "function"], [(12, name)], title="Functions", numeric=1)
    html = page(f"{command}: pace example", [tag("h1", command), table.html()])
    text = terminal_text(table.lines())
"""
