<!-- An arm of three joints on a table, in front of a wall. Its servos take speeds, in rad/s. -->
<mujoco model="arm">
  <compiler angle="radian"/>
  <option timestep="0.005" integrator="implicitfast"/>
  <default>
    <joint armature="0.02" damping="0.1"/>
    <geom friction="0.3" solref="0.01 1" solimp="0.95 0.99 0.001"/>
    <velocity kv="3" ctrlrange="-1.5 1.5"/>
  </default>
  <worldbody>
    <light pos="0 -1 2"/>
    <geom name="table" type="plane" size="0.8 0.8 0.1" rgba="0.8 0.7 0.5 1"/>
    <geom name="wall" type="box" pos="0.53 0 0.4" size="0.05 0.8 0.4" rgba="0.8 0.8 0.8 1"/>
    <body name="turret" pos="0 0 0.2" gravcomp="1">
      <joint name="yaw" axis="0 0 1" range="-1.2 1.2"/>
      <geom type="cylinder" size="0.04 0.03" mass="1"/>
      <body name="upper_arm" gravcomp="1">
        <joint name="shoulder" axis="0 1 0" range="-1.3 0.1"/>
        <geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.02" mass="0.8"/>
        <body name="forearm" pos="0.3 0 0" gravcomp="1">
          <joint name="elbow" axis="0 1 0" range="0.4 2.4"/>
          <geom type="capsule" fromto="0 0 0 0.26 0 0" size="0.012" mass="0.4"/>
          <geom name="pad" type="sphere" pos="0.28 0 0" size="0.025" mass="0.1"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <velocity joint="yaw"/>
    <velocity joint="shoulder"/>
    <velocity joint="elbow"/>
  </actuator>
</mujoco>
