fn main() {
    // The program holds this whole folder, and the compiler would not notice a new file in it.
    println!("cargo::rerun-if-changed=sql");
}
