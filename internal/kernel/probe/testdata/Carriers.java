import java.net.*;
import java.util.*;

// For each line of its input, runs virtual threads that send as many bytes at a time as their ids say.
public class Carriers {
    public static void main(String[] args) throws Exception {
        var loopback = InetAddress.getLoopbackAddress();
        var sink = new DatagramSocket(0, loopback);
        Runnable sends = () -> {
            try (var socket = new DatagramSocket(0, loopback)) {
                int id = (int) Thread.currentThread().threadId();
                for (int i = 0; i < 5; i++) {
                    socket.send(new DatagramPacket(new byte[id], id, sink.getLocalSocketAddress()));
                    Thread.sleep(2);
                }
            } catch (Exception e) {
                throw new RuntimeException(e);
            }
        };
        for (var lines = new Scanner(System.in); lines.hasNextLine();) {
            boolean computes = lines.nextLine().equals("compute");
            var threads = new ArrayList<Thread>();
            for (int i = 0; i < (computes ? 1 : 20); i++) {
                threads.add(Thread.startVirtualThread(computes ? Carriers::compute : sends));
            }
            System.gc(); // moves the threads' objects
            for (var thread : threads) {
                thread.join();
            }
            Thread.sleep(50); // lets the carriers go idle
            System.out.println(threads.getFirst().threadId() + " " + threads.getLast().threadId());
        }
    }

    static void compute() {
        for (long end = System.nanoTime() + 1_500_000_000L; System.nanoTime() < end;) {}
    }
}
