//! What makes two of our DataFusion functions the same one.

/// Compares, hashes and prints a function as its `name` field, since a closure allows none of these.
///
/// The optimizer merges equal calls, and a worker looks functions up by name alone. So two functions of one name in a
/// statement must behave alike on any arguments. [`Kernel::unique_name`](super::Kernel::unique_name) makes such names.
macro_rules! known_by_name {
    ($function:ty) => {
        impl PartialEq for $function {
            fn eq(&self, other: &Self) -> bool {
                self.name == other.name
            }
        }

        impl Eq for $function {}

        impl std::hash::Hash for $function {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                std::hash::Hash::hash(&self.name, state);
            }
        }

        impl std::fmt::Debug for $function {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(&self.name)
            }
        }
    };
}

pub(super) use known_by_name;
