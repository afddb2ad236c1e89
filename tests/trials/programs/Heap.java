// Keeps 64 MiB in the JVM's heap.
public class Heap {
    static final byte[][] kept = new byte[1024][64 << 10];

    public static void main(String[] arguments) {
        System.gc();
        System.out.println(Runtime.getRuntime().totalMemory() - Runtime.getRuntime().freeMemory());
    }
}
