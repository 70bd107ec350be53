"""The commands of `dsh-honcho`.

Each module without an underscore holds a group of related commands. `dsh_honcho_launcher.cli`
imports only the module of the command that is run.
"""
