# shellcheck shell=bash
# Sourced by the scripts that unpack packages of another Debian release or architecture. They use
# package lists of their own, from the mirror that apt is set to, and install nothing.

# private_apt DIR SUITE ARCH fetches the suite's package list into DIR, and sets the array
# "private" to the options that make apt-get and apt-cache use that list.
private_apt() {
	local work=$1 suite=$2 arch=$3 own mirror
	# shellcheck source=/dev/null
	own=$(. /etc/os-release && echo "$VERSION_CODENAME")
	[[ $suite != *-security ]] || own+=-security
	# shellcheck disable=SC2016 # apt expands it
	mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $own" 'Component: main' | sed -n 1p)
	if [[ -z $mirror ]]; then
		echo "$0: apt has no source for Debian's $own" >&2
		exit 1
	fi
	mkdir -p "$work"/{lists/partial,archives/partial,none}
	echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg target=Packages] $mirror $suite main" >"$work/sources.list"
	private=(-qq -o "Dir::Etc::SourceList=$work/sources.list" -o "Dir::Etc::SourceParts=$work/none"
		-o "Dir::State::Lists=$work/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$work"
		-o "APT::Architecture=$arch" -o "APT::Architectures=$arch" -o APT::Sandbox::User="$(id -un)")
	apt-get "${private[@]}" --error-on=any update
}
