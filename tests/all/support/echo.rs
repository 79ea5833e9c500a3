//! A tiny real component that returns what it is given, for any schema, with no compiler in the loop.
//!
//! Its types are read back from the generated WIT. It takes and returns a list of the schema's values, so its code
//! is the same whatever their layout.

use std::collections::HashMap;
use std::sync::LazyLock;

use leveret_contract::{Contract, Payload, json};
use leveret_sandbox::convert::{BLANK, Lifting, Lowering, Mismatch, Room};
use serde_json::Value;
use wasm_encoder::{self as wasm, CanonicalOption, ComponentExportKind, ComponentValType, PrimitiveValType};
use wasmtime::component::{Component, Func, Linker, Val};
use wasmtime::{Engine, Store};
use wit_parser::{Resolve, Type, TypeDefKind, TypeId};

use super::Project;

/// A contract whose consumer `echo` takes the message `batch`: a list of values of this schema.
pub fn batch_contract(schema: &Value) -> Result<Contract, String> {
    let project = Project::empty();
    let contract = "
        messages: { batch: { payload: { type: array, items: { $ref: value.json } } } }
        queues: { echo: { onPoison: drop } }
        consumers: { echo: { queue: echo, message: batch } }";
    project.write("value.json", schema.to_string());
    Contract::parse(contract, &project.path("contract.yaml")).map_err(|errors| errors.to_string())
}

/// The contract's `world.wit`, which must parse.
#[track_caller]
pub fn parsed_wit(contract: &Contract, worlds: &[leveret_codegen::World]) -> (String, Resolve) {
    let mut files = leveret_codegen::wit::generate(contract, worlds);
    let mut resolve = Resolve::default();
    for file in files.iter().rev() {
        if let Err(error) = resolve.push_source(&file.path.to_string_lossy(), &file.text) {
            panic!("{error:#}\n{}", file.text);
        }
    }
    (files.swap_remove(0).text, resolve)
}

/// The component, and the contract that it is loaded against.
pub struct Echo {
    /// What it was built from.
    pub wit: String,
    pub contract: Contract,
    store: Store<()>,
    function: Func,
    /// What it was last sent.
    earlier: Val,
}

impl Echo {
    #[track_caller]
    pub fn new(schema: &Value) -> Self {
        Self::of(batch_contract(schema).unwrap())
    }

    pub fn of(contract: Contract) -> Self {
        static ENGINE: LazyLock<Engine> = LazyLock::new(Engine::default);
        let (wit, resolve) = parsed_wit(&contract, &[]);
        let component = Component::new(&ENGINE, encode(&resolve)).unwrap_or_else(|error| panic!("{error:?}\n{wit}"));
        let mut store = Store::new(&ENGINE, ());
        let instance = Linker::new(&ENGINE).instantiate(&mut store, &component).unwrap();
        let function = instance.get_func(&mut store, "echo").unwrap();
        Self { wit, contract, store, function, earlier: BLANK }
    }

    /// Keeps the component and changes the contract. Gives the old one.
    pub fn evolve(&mut self, schema: &Value) -> Contract {
        std::mem::replace(&mut self.contract, batch_contract(schema).unwrap())
    }

    pub fn plans(&self) -> (Result<Lowering, Mismatch>, Result<Lifting, Mismatch>) {
        let (model, guest) = (self.contract.types(), self.function.ty(&self.store).results().next().unwrap());
        (Lowering::plan(model, model.payload("batch"), &guest), Lifting::plan(model, model.payload("batch"), &guest))
    }

    pub fn validate(&self, text: &str) -> Result<(), String> {
        let Payload::Json(schema) = &self.contract.messages["batch"].payload else { unreachable!() };
        schema.validate(json::parse(format!("[{text}]").as_bytes()).unwrap().root()).map_err(|it| it.to_string())
    }

    /// What the component has after it is sent a valid value.
    #[track_caller]
    pub fn receive(&mut self, text: &str) -> Result<Val, String> {
        self.validate(text).unwrap();
        let (plan, text, room) = (self.plans().0.unwrap(), format!("[{text}]"), Room::new(usize::MAX));
        let lower =
            |mut slot| plan.lower(json::parse(text.as_bytes()).unwrap().root(), &room, &mut slot).map(|()| slot);
        let (lowered, mut results) = (lower(BLANK).map_err(|it| it.to_string())?, [BLANK]);
        let earlier = std::mem::replace(&mut self.earlier, lowered.clone());
        assert_eq!(lower(earlier).unwrap(), lowered, "something of the value before has stayed");
        self.function.call(&mut self.store, &[lowered], &mut results).unwrap();
        let [Val::List(mut values)] = results else { unreachable!() };
        Ok(values.remove(0))
    }

    /// The JSON for a value that the component returns.
    #[track_caller]
    pub fn answer(&self, value: Val) -> Result<String, String> {
        let mut out = Vec::new();
        self.plans().1.unwrap().lift(&Val::List(vec![value]), &mut out).map_err(|it| it.to_string())?;
        Ok(String::from_utf8(out[1..out.len() - 1].to_vec()).unwrap())
    }

    #[track_caller]
    pub fn round_trip(&mut self, text: &str) -> Result<String, String> {
        let value = self.receive(text)?;
        self.answer(value)
    }
}

/// Whether JSON text stands for a value. `1.0` is `1`, but no integer is rounded.
pub fn same_json(text: &str, value: &Value) -> bool {
    json::Read::equals_value(&json::parse(text.as_bytes()).unwrap().root(), value)
}

fn encode(resolve: &Resolve) -> Vec<u8> {
    let (_, echo) = resolve.interfaces.iter().find(|(_, it)| it.name.as_deref() == Some("echo")).unwrap();
    let mut encoder = Encoder { resolve, component: wasm::ComponentBuilder::default(), defined: HashMap::new() };
    let batch = encoder.ty(echo.functions["handle"].params[0].ty);
    let mut component = encoder.component;
    let module = component.core_module(None, &core_module());
    let instance = component.core_instantiate(None, module, []);
    let memory = component.core_alias_export(None, instance, "memory", wasm::ExportKind::Memory);
    let [realloc, echo] =
        ["realloc", "echo"].map(|name| component.core_alias_export(None, instance, name, wasm::ExportKind::Func));
    let (signature, mut function) = component.type_function(None);
    function.params([("batch", batch)]).result(Some(batch));
    let options = [CanonicalOption::Memory(memory), CanonicalOption::Realloc(realloc)];
    let lifted = component.lift_func(None, echo, signature, options);
    component.export("echo", ComponentExportKind::Func, lifted, None);
    component.finish()
}

struct Encoder<'a> {
    resolve: &'a Resolve,
    component: wasm::ComponentBuilder,
    defined: HashMap<TypeId, ComponentValType>,
}

impl Encoder<'_> {
    fn ty(&mut self, ty: Type) -> ComponentValType {
        ComponentValType::Primitive(match ty {
            Type::Id(id) if let Some(defined) = self.defined.get(&id) => return *defined,
            Type::Id(id) => return self.define(id),
            Type::Bool => PrimitiveValType::Bool,
            Type::U32 => PrimitiveValType::U32,
            Type::S32 => PrimitiveValType::S32,
            Type::U64 => PrimitiveValType::U64,
            Type::S64 => PrimitiveValType::S64,
            Type::F64 => PrimitiveValType::F64,
            Type::String => PrimitiveValType::String,
            other => panic!("no schema gives {other:?}"),
        })
    }

    fn define(&mut self, id: TypeId) -> ComponentValType {
        let definition = &self.resolve.types[id];
        let members: Vec<(&str, Type)> = match &definition.kind {
            TypeDefKind::Type(used) => return self.ty(*used),
            TypeDefKind::Record(record) => record.fields.iter().map(|it| (&*it.name, it.ty)).collect(),
            TypeDefKind::Variant(variant) => variant.cases.iter().map(|it| (&*it.name, it.ty.unwrap())).collect(),
            TypeDefKind::Tuple(tuple) => tuple.types.iter().map(|ty| ("", *ty)).collect(),
            TypeDefKind::List(inner) | TypeDefKind::Option(inner) => vec![("", *inner)],
            _ => Vec::new(),
        };
        let members: Vec<_> = members.into_iter().map(|(name, ty)| (name, self.ty(ty))).collect();
        let (mut index, encoder) = self.component.type_defined(None);
        match &definition.kind {
            TypeDefKind::Record(_) => encoder.record(members),
            TypeDefKind::Variant(_) => encoder.variant(members.into_iter().map(|(name, ty)| (name, Some(ty)))),
            TypeDefKind::Tuple(_) => encoder.tuple(members.into_iter().map(|(_, ty)| ty)),
            TypeDefKind::List(_) => encoder.list(members[0].1),
            TypeDefKind::Option(_) => encoder.option(members[0].1),
            TypeDefKind::Enum(all) => encoder.enum_type(all.cases.iter().map(|it| &*it.name)),
            other => panic!("no schema gives {other:?}"),
        }
        if let Some(name) = &definition.name {
            index = self.component.export(format!("type-{name}").as_str(), ComponentExportKind::Type, index, None);
        }
        *self.defined.entry(id).or_insert(ComponentValType::Type(index))
    }
}

/// `realloc` takes the next 16-aligned bytes, counted at address 8. `echo` puts its list at address 0 and returns that.
fn core_module() -> wasm::Module {
    let at = |offset| wasm::MemArg { offset, align: 2, memory_index: 0 };
    let (mut realloc, mut echo) = (wasm::Function::new([]), wasm::Function::new([]));
    let mut code = realloc.instructions();
    code.i32_const(0).i32_const(0).i32_load(at(8)).i32_const(31).i32_add().i32_const(-16).i32_and().local_tee(0);
    code.local_get(3).i32_add().i32_store(at(8)).local_get(0).end();
    let mut code = echo.instructions();
    code.i32_const(0).local_get(0).i32_store(at(0)).i32_const(0).local_get(1).i32_store(at(4)).i32_const(0).end();

    let (mut types, mut functions) = (wasm::TypeSection::new(), wasm::FunctionSection::new());
    let (mut exports, mut bodies) = (wasm::ExportSection::new(), wasm::CodeSection::new());
    for (index, name, parameters, body) in [(0, "realloc", 4, realloc), (1, "echo", 2, echo)] {
        types.ty().function(vec![wasm::ValType::I32; parameters], [wasm::ValType::I32]);
        functions.function(index);
        exports.export(name, wasm::ExportKind::Func, index);
        bodies.function(&body);
    }
    let mut memories = wasm::MemorySection::new();
    memories.memory(wasm::MemoryType {
        minimum: 256,
        maximum: None,
        memory64: false,
        shared: false,
        page_size_log2: None,
    });
    exports.export("memory", wasm::ExportKind::Memory, 0);
    let mut module = wasm::Module::new();
    module.section(&types).section(&functions).section(&memories).section(&exports).section(&bodies);
    module
}
