//! No file imports, by way of others, a file that imports it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use syn::{Item, UseTree};

use crate::support::in_repository;

type ModulePath = Vec<String>;

/// Each file's modules and imports, as whole paths.
#[derive(Default)]
struct Imports(BTreeMap<ModulePath, Vec<ModulePath>>);

impl Imports {
    fn add(&mut self, module: &[String], source_of: &impl Fn(&[String]) -> String) {
        let (mut children, mut used) = (Vec::new(), Vec::new());
        for item in syn::parse_file(&source_of(module)).unwrap().items {
            match item {
                Item::Mod(child) if child.ident != "tests" && child.content.is_none() => {
                    children.push(child.ident.to_string());
                }
                Item::Use(import) => flatten(&import.tree, module.to_vec(), &mut used),
                _ => {}
            }
        }
        for child in children {
            let child = [module, &[child]].concat();
            self.add(&child, source_of);
            used.push(child);
        }
        self.0.insert(module.to_vec(), used);
    }

    /// The file that defines what `path` names, through any re-exports.
    fn file_of(&self, path: &[String]) -> Option<&ModulePath> {
        let longest = (1..=path.len()).rev().find_map(|end| self.0.get_key_value(&path[..end]));
        let (file, imports) = longest?;
        let name = path.get(file.len());
        match imports.iter().find(|import| name.is_some() && import.last() == name) {
            Some(import) if import != path => self.file_of(import),
            _ => Some(file),
        }
    }

    fn files_in_a_circle(&self) -> Vec<String> {
        let reaches_itself = |start: &&ModulePath| {
            let (mut reached, mut next) = (BTreeSet::new(), vec![*start]);
            while let Some(file) = next.pop() {
                let imported = self.0[file].iter().filter_map(|path| self.file_of(path));
                next.extend(imported.filter(|other| *other != file && reached.insert(*other)));
            }
            reached.contains(start)
        };
        self.0.keys().filter(reaches_itself).map(|file| file.join("::")).collect()
    }
}

/// Paths into other crates come out below the importing file, and so lead to no other.
fn flatten(tree: &UseTree, mut path: ModulePath, paths: &mut Vec<ModulePath>) {
    match tree {
        UseTree::Path(part) => {
            match &*part.ident.to_string() {
                "crate" => path.clear(),
                "super" => drop(path.pop()),
                "self" => {}
                name => path.push(name.to_owned()),
            }
            flatten(&part.tree, path, paths);
        }
        UseTree::Group(group) => group.items.iter().for_each(|it| flatten(it, path.clone(), paths)),
        UseTree::Name(syn::UseName { ident }) | UseTree::Rename(syn::UseRename { ident, .. }) => {
            path.extend((ident != "self").then(|| ident.to_string()));
            paths.push(path);
        }
        UseTree::Glob(_) => paths.push(path),
    }
}

#[test]
fn no_module_imports_in_a_circle() {
    let source_of = |module: &[String]| {
        let path = in_repository("src").join(module.join("/"));
        let file = if path.is_dir() { path.join("mod.rs") } else { path.with_extension("rs") };
        fs::read_to_string(&file).unwrap_or_else(|error| panic!("{}: {error}", file.display()))
    };
    let mut imports = Imports::default();
    for entry in fs::read_dir(in_repository("src")).unwrap() {
        let module = entry.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        if !["lib", "main"].contains(&&*module) {
            imports.add(&[module], &source_of);
        }
    }
    assert!(imports.0.len() > 300);
    assert_eq!(imports.files_in_a_circle(), [""; 0]);
}

#[test]
fn the_check_follows_re_exports_and_sees_a_child_that_imports_its_parent() {
    let circles = |b: &'static str| {
        let source_of = |module: &[String]| match &*module.join("::") {
            "top" => "mod a; mod b; pub use a::A; pub use b::B; struct Own;".to_owned(),
            "top::a" => "use super::B; use std::fmt;".to_owned(),
            _ => b.to_owned(),
        };
        let mut imports = Imports::default();
        imports.add(&["top".to_owned()], &source_of);
        imports.files_in_a_circle().len()
    };
    assert_eq!(["", "use crate::top::{A};", "use super::Own;"].map(circles), [0, 2, 3]);
}
