// This keeps Go's tools out of node_modules. The built pages are in internal/dashboard.
module github.com/underspan/underspan/web

go 1.26
