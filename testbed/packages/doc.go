// Package packages tests what is shipped, away from the checkout: the archive, the deb and the rpm
// under a real systemd, a build from a clone, and the capabilities that they ask for.
package packages
