using System.Runtime.CompilerServices;
using System.Threading;

/// A program whose profiles are known.
static class Known
{
    static volatile int sink;

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Hot() { for (int i = 0; i < 30_000_000; i++) sink += i; }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static void Blocker() => Thread.Sleep(40);

    static void Main() { for (int i = 0; i < 20; i++) { Hot(); Blocker(); } }
}
