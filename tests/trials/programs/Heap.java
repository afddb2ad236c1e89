// Keeps 64 MiB in the JVM's heap.
public class Heap {
    static final byte[][] kept = new byte[1024][64 << 10];

    public static void main(String[] arguments) throws InterruptedException {
        System.gc();
        System.out.println(Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory());
        if (arguments.length > 0) Thread.currentThread().join();
    }
}
