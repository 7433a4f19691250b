# Bash completion for tenon. Commands and options come from its own --help, and targets from
# `tenon plugins list`, which loads no plugin.

_tenon() {
  local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
  local command=("${1/#\~/$HOME}") help commands word words=
  local list_commands='/^Commands:/,/^$/s/^  \([a-z][a-z-]*\).*/\1/p'

  help=$("${command[@]}" --help 2>/dev/null)
  commands=$(sed -n "$list_commands" <<<"$help")
  for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    [[ $'\n'$commands$'\n' == *$'\n'"$word"$'\n'* ]] || continue
    command+=("$word")
    help=$("${command[@]}" --help 2>/dev/null)
    commands=$(sed -n "$list_commands" <<<"$help")
  done

  if [[ $previous == --target ]]; then
    words=$("${command[0]}" plugins list 2>/dev/null | sed -n 's/^  target  *//p')
  elif [[ $current == -* ]]; then
    # Later releases of CLI11 give long options a column of their own.
    words=$(sed -En 's/, +-/,-/; s/^ {2,10}(-[^ ]*).*/\1/p' <<<"$help" | tr , '\n')
  elif [[ $previous != --config ]]; then
    words=$commands
  fi

  # Not `compgen -W`, which would expand what a manifest says. With no match, bash offers files.
  COMPREPLY=()
  while IFS= read -r word; do
    if [[ $word == "$current"* && $word =~ ^[[:alnum:]_.-]+$ ]]; then COMPREPLY+=("$word"); fi
  done <<<"$words"
}

complete -o default -F _tenon tenon
