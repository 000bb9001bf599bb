# shellcheck shell=bash

# jdk prints the home of the JDK that builds and runs the services: STACKS_JAVA if that is set,
# and otherwise the first one that has virtual threads.
jdk() {
	local homes=("${JAVA21_HOME:-}" "${JAVA_HOME:-}" /usr/lib/jvm/*) home version
	[[ -z ${STACKS_JAVA:-} ]] || homes=("$STACKS_JAVA")
	for home in "${homes[@]}"; do
		[[ -n $home && -x $home/bin/javac && -f $home/release ]] || continue
		version=$(sed -n 's/^JAVA_VERSION="\([0-9]*\).*/\1/p' "$home/release")
		if ((version >= 21)); then
			echo "$home"
			return
		fi
	done
	echo "$0: set STACKS_JAVA to the home of a JDK 21 or later" >&2
	return 1
}
