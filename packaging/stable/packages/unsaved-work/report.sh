# Lists the git checkouts under the working directory that hold work which exists nowhere else.
set -u
export GIT_OPTIONAL_LOCKS=0

report=$(find . -maxdepth "$((${UNSAVED_DEPTH:-3} + 1))" -name node_modules -prune -o -name .git -prune -print | sort |
	while IFS= read -r marker; do
		repo=${marker%/.git}
		if ! status=$(git -C "$repo" -c core.fsmonitor=false status --porcelain); then
			printf '%s: cannot be read\n' "${repo#./}"
			continue
		fi
		changed=$(printf '%s' "$status" | grep -c .)
		unpushed=$(git -C "$repo" rev-list --count --ignore-missing HEAD --branches --not --remotes)
		stashes=$(git -C "$repo" stash list | grep -c .)
		if [ "$((changed + unpushed + stashes))" -gt 0 ]; then
			printf '%s: %d uncommitted, %d unpushed, %d stashed\n' "${repo#./}" "$changed" "$unpushed" "$stashes"
		fi
	done)

if [ -n "$report" ]; then
	printf '%s\n' "$report"
	exit 1
fi
printf 'No unsaved work under %s.\n' "$PWD"
