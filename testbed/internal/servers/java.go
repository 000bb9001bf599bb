package servers

// java is the command that runs a class of an installed server. The JVM is set for a
// quick start beside other work, and stops at its first compiler tier.
func java(server, heap string, flagsAndClass ...string) []string {
	return append([]string{
		"java", "-Xmx" + heap, "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-XX:+ExitOnOutOfMemoryError",
		"-Djava.net.preferIPv4Stack=true", "-cp", installed(server) + ":" + installed(server, "*"),
	}, flagsAndClass...)
}
