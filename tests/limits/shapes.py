"""Specs that are large in one way each."""

HEAD = "dag: {dag_id: d}\n"


def numbers(count):
    return str(list(range(count)))


def task(id, more="", operator="EmptyOperator"):
    return f"{{task_id: '{id}', operator: {operator}, {more}}}"


def bash(command, id="a", more=""):
    return task(id, f'bash_command: "{command}", {more}', "BashOperator")


def spec(tasks=(task("a"),), lines=(), head=HEAD):  # noqa: B008 - text
    return f"{head}tasks: [{', '.join(tasks)}]\ndependencies: {list(lines)}\n"


def looped(count, more="", operator="EmptyOperator", prefix="t"):
    return task(prefix + "${each.i}", f"for_each: {{i: {numbers(count)}}}, {more}", operator)


def group(id, *tasks):
    return f"{{group_id: {id}, operator: TaskGroup, tasks: [{', '.join(tasks)}]}}"


def chain(count):
    return " >> ".join(f"t{number}" for number in range(count))


def variables(first, each, count):
    """Each is `each`, with `@` for the one before it. The last is written first."""
    values = [first, *(each.replace("@", f"${{VAR__V{number}__VAR}}") for number in range(count))]
    lines = [f"  VAR__V{number}__VAR: {value}\n" for number, value in enumerate(values)]
    return "variables:\n" + "".join(reversed(lines))


def templates(depth, uses, more=""):
    files = {"dagsmith.yaml": "", "spec.yaml": spec(["{use: p0}"]), f"templates/p{depth}.yaml": f"tasks: [{task('a')}]"}
    for level in range(depth):
        items = (f"{{use: p{level + 1}, group_id: {'ab'[number]}{level}, {more}}}" for number in range(uses))
        files[f"templates/p{level}.yaml"] = f"tasks: [{', '.join(items)}]"
    return files


def includes(depth):
    files = {f"i{level}.sh": f"{{% include 'i{level + 1}.sh' %}}" for level in range(depth)}
    return files | {f"i{depth}.sh": "echo end", "spec.yaml": spec([bash("i0.sh", "include")])}


def nested_groups(depth):
    text = task("leaf")
    for level in range(depth):
        text = group(f"g{level}, prefix_group_id: false", text, task(f"t{level}", "depends_on: leaf"))
    return spec([text])


def nested_value(depth, opening="[", closing="]"):
    value = f"{opening * depth}'{{{{ ds }}}}'{closing * depth}"
    return spec([task("a", f"python_callable: json.dumps, op_kwargs: {{obj: {value}}}", "PythonOperator")])


def nested_jinja(opening, closing, depth, inside="x"):
    return spec([bash(opening * depth + inside + closing * depth)])


def write(project, files):
    files = {"spec.yaml": files} if isinstance(files, str) else files
    project.write({name: text.encode() for name, text in files.items()})
