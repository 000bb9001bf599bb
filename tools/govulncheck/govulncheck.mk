VULN_DB ?= https://vuln.go.dev

# A binary is scanned, with its symbols, so that only what is linked in counts.
.PHONY: check-vulnerabilities
check-vulnerabilities: needs-download
	@if curl --silent --show-error --fail --max-time 20 --output /dev/null $(VULN_DB)/index/db.json; then \
		$(MAKE) scan-vulnerabilities; \
	else \
		echo 'NOT CHECKED: the vulnerability database at $(VULN_DB) cannot be reached. VULN_DB names a mirror.'; \
	fi

.PHONY: scan-vulnerabilities
scan-vulnerabilities: $(TOOLS)/govulncheck.stamp
	go build -o $(TOOLS)/unstripped $(or $(VULN_PACKAGE),.)
	govulncheck -db $(VULN_DB) -mode binary $(TOOLS)/unstripped
