# shellcheck shell=bash
# What the scripts that install sample services share. They set $dir, under which everything is installed.

# step FUNCTION RUNTIME INPUT... calls FUNCTION unless its stamp matches the inputs.
step() {
	local action=$1 stamp=$dir/$2/.$1.stamp sum
	shift 2
	sum=$(cat "$@" | sha256sum)
	if [[ -f $stamp && $(<"$stamp") == "$sum" ]]; then
		return
	fi
	echo "fetch: $action" >&2
	rm -f "$stamp"
	"$action"
	echo "$sum" >"$stamp"
}

# Each of these three takes the directory of a service's sources, and the one to install into.
pip_install() {
	# The distro loads every instrumentation it finds, so none may be left over.
	python3 -m venv --clear "$2"
	# Every package is pinned, so pip has nothing to resolve.
	"$2/bin/pip" install --quiet --disable-pip-version-check --no-deps --requirement "$1/requirements.txt"
}

npm_install() {
	cp "$1"/package{,-lock}.json "$2/"
	(cd "$2" && npm ci --include=dev --ignore-scripts --no-audit --no-fund)
}

maven_install() {
	mvn --batch-mode --quiet --file "$1/pom.xml" dependency:copy-dependencies -DoutputDirectory="$2"
}
