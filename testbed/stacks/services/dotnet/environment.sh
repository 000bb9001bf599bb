# shellcheck shell=bash
# Sets $home to where the .NET service is installed under $dir, and the environment that runs .NET from there.

home=$dir/stacks-dotnet
export DOTNET_ROOT=$home/sdk/lib/dotnet DOTNET_CLI_HOME=$home DOTNET_NOLOGO=1 DOTNET_GENERATE_ASPNET_CERTIFICATE=false
# The command line would otherwise call Microsoft's servers.
export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1
# The machine need not have ICU.
export DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1
