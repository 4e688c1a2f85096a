"""`gpuwarden completion`: a script for the shell, made from the commands' own options."""

from argparse import ArgumentParser, Namespace

from gpuwarden.commands.catalog import COMMANDS, parser_of

EXAMPLES = """
eval "$(gpuwarden completion bash)"    # in ~/.bashrc
eval "$(gpuwarden completion zsh)"     # in ~/.zshrc, after compinit
gpuwarden completion fish > ~/.config/fish/completions/gpuwarden.fish
"""
_BASH = """_gpuwarden() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} words=
    [[ " ${{COMP_WORDS[*]:0:$COMP_CWORD}} " == *" -- "?* ]] && return  # the rest belongs to the command that is run
    case "$COMP_CWORD ${{COMP_WORDS[1]}} ${{COMP_WORDS[COMP_CWORD-1]}} $word" in
        1\\ *) words="{commands}" ;;
        *\\ --\\ *) COMPREPLY=($(compgen -c -- "$word")); return ;;
{cases}
    esac
    COMPREPLY=($(compgen -W "$words" -- "$word"))
}}
complete -o default -F _gpuwarden gpuwarden"""


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def main(options: Namespace) -> int:
    if options.shell == "zsh":
        print("autoload -U +X bashcompinit && bashcompinit")
    print(_fish() if options.shell == "fish" else _bash())
    return 0


def _options(command: str) -> dict[str, str]:
    """Each option's choices, if it has any. The command itself stands for its positional argument."""
    actions = parser_of(command)[1]._actions
    return {name: " ".join(map(str, one.choices or ())) for one in actions for name in one.option_strings or [command]}


def _bash() -> str:
    cases = []
    for command in COMMANDS:
        options = _options(command)
        flags = " ".join(name for name in options if name != command)
        cases.append(f'*" {command} "*" -"*) words="{flags}" ;;')
        cases += [f'*" {command} {name} "*) words="{choices}" ;;' for name, choices in options.items() if choices]
    return _BASH.format(commands=" ".join(COMMANDS), cases="\n".join(f"        {case}" for case in cases))


def _fish() -> str:
    lines = [f"complete -c gpuwarden -f -n __fish_use_subcommand -a '{' '.join(COMMANDS)}'"]
    for command in COMMANDS:
        for name, choices in _options(command).items():
            flag = "" if name == command else f" -l {name[2:]}" if name.startswith("--") else f" -s {name[1:]}"
            values = f" -x -a '{choices}'" if choices else ""
            if flag or values:
                lines.append(f"complete -c gpuwarden -n '__fish_seen_subcommand_from {command}'{flag}{values}")
    return "\n".join(lines)
